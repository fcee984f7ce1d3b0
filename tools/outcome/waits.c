#include "tools/outcome/waits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "libformat/calls.h"
#include "tools/outcome/collectives.h"
#include "tools/outcome/cycle.h"
#include "tools/util/symbols.h"

typedef struct {
    size_t count;
    int ranks[];
} Absence;

static uint64_t name_key(const char *name)
{
    uInt length = (uInt)strlen(name);
    return crc32(0, (const Bytef *)name, length) << 32 | adler32(1, (const Bytef *)name, length);
}

static const HistoryComm *keep_comm(RankSummary *rank, const HistoryComm *comm)
{
    MapEntry *entry = base_map_put(&rank->comms, name_key(comm->name), 0);
    if (!entry->pointer) {
        HistoryComm *copy = base_alloc(1, sizeof *copy + comm->range_count * sizeof *comm->ranges);
        *copy = *comm;
        copy->channels = (Map){0};
        copy->ranges = (MemberRange *)(copy + 1);
        for (size_t i = 0; i < comm->range_count; i++)
            copy->ranges[i] = comm->ranges[i];
        entry->pointer = copy;
    }
    return entry->pointer;
}

static void add_needs(RankSummary *rank, ThreadSummary *thread, Activity activity,
                      const History *history)
{
    if (activity.call == CALL_MPI_Finalize && activity.state == ACTIVITY_INSIDE) {
        activity.needs[0] = (Need){NEED_COLLECTIVE, CALL_MPI_Finalize, COMM_ID_WORLD, WILDCARD, 0};
        activity.need_count = 1;
    }
    thread->needs = base_alloc(activity.need_count, sizeof *thread->needs);
    for (const Need *need = activity.needs; need < activity.needs + activity.need_count; need++) {
        if (need->kind == NEED_NONE)
            continue;
        const HistoryComm *comm = keep_comm(rank, format_history_comm(history, need->comm));
        thread->needs[thread->need_count++] = (NeedSummary){
            .need = *need, .comm = comm, .world_peer = format_comm_peer(comm, need->peer)};
    }
}

static void add_wait(ThreadSummary *thread, const ThreadStatus *status, const ThreadTable *threads)
{
    thread->wait = status->wait;
    thread->waits = status->waits;
    thread->is_timed = status->is_timed;
    thread->object = status->object;
    thread->has_holder = status->has_holder;
    thread->holder = status->holder;
    for (size_t i = 0; i < threads->count && status->wait == WAIT_JOIN; i++) {
        if (threads->items[i].handle == status->object) {
            thread->has_holder = true;
            thread->holder = threads->items[i].name;
        }
    }
}

void tool_waits_add(RunSummary *summary, int number, const RankStatus *status,
                    const ThreadTable *threads, const History *history)
{
    RankSummary *rank = &summary->ranks[number];
    for (size_t i = 0; history && i < history->comms.capacity; i++)
        if (history->comms.entries[i].pointer)
            keep_comm(rank, history->comms.entries[i].pointer);
    if (status->finalized && status->ending.kind == ENDING_EXIT)
        return;
    rank->threads = base_alloc(threads->count, sizeof *rank->threads);
    for (const ThreadStatus *it = threads->items; it < threads->items + threads->count; it++) {
        const Activity *activity = &it->activity;
        ThreadSummary *thread = &rank->threads[rank->thread_count++];
        *thread = (ThreadSummary){.thread = it->name,
                                  .call = activity->call,
                                  .state = activity->state,
                                  .needs_any = activity->needs_any};
        if (it->is_located)
            thread->place = tool_symbols_place(&it->backtrace);
        else if (threads->count == 1 && rank->place)
            thread->place = base_format("%s", rank->place);
        if (it->wait != WAIT_NONE && activity->state != ACTIVITY_INSIDE)
            add_wait(thread, it, threads);
        if (history && !tool_thread_is_blocked(thread) &&
            (activity->state == ACTIVITY_INSIDE || activity->state == ACTIVITY_POLLING))
            add_needs(rank, thread, *activity, history);
    }
}

static bool is_blocking(const Need *need)
{
    return need->kind == NEED_COLLECTIVE && !strchr(format_call_info(need->call)->roles, 'q');
}

/* For a rank that has begun as many collectives on the communicator. */
static bool is_in_another(const RankSummary *rank, const NeedSummary *need)
{
    for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++) {
        const NeedSummary *own = it->needs;
        if (it->need_count == 1 && is_blocking(&own->need) && is_blocking(&need->need) &&
            own->need.call != CALL_MPI_Finalize && strcmp(own->comm->name, need->comm->name) == 0)
            return !tool_collectives_agree(own->comm, own->need.call, own->need.peer,
                                           need->need.call, need->need.peer);
    }
    return false;
}

static bool has_begun(const RankSummary *rank, const NeedSummary *need)
{
    if (!rank->readable)
        return true;
    if (need->need.call == CALL_MPI_Finalize) {
        for (size_t i = 0; i < rank->thread_count; i++)
            if (rank->threads[i].call == CALL_MPI_Finalize)
                return true;
        return rank->finalized;
    }
    const HistoryComm *comm = base_map_get(&rank->comms, name_key(need->comm->name), 0);
    return !comm || comm->collectives > need->comm->collectives ||
           (comm->collectives == need->comm->collectives && !is_in_another(rank, need));
}

static int rising(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* All who wait in one collective share one list. */
static void find_absent(RunSummary *summary, NeedSummary *need)
{
    const HistoryComm *comm = need->comm;
    int32_t ordinal = need->need.call == CALL_MPI_Finalize ? -1 : (int32_t)comm->collectives;
    MapEntry *entry = base_map_put(
        &summary->absences, name_key(comm->name) + base_pair(need->need.call, need->need.peer),
        base_pair(format_comm_member(comm, 0), ordinal));
    if (!entry->pointer) {
        int members = MIN(comm->size + comm->remote_size, summary->record->size);
        Absence *absence = base_alloc(1, sizeof *absence + (size_t)members * sizeof(int));
        for (int i = 0; i < members; i++) {
            int member = format_comm_member(comm, i);
            if (member >= 0 && member < summary->record->size &&
                !has_begun(&summary->ranks[member], need))
                absence->ranks[absence->count++] = member;
        }
        qsort(absence->ranks, absence->count, sizeof(int), rising);
        entry->pointer = absence;
    }
    const Absence *absence = entry->pointer;
    need->absent = absence->ranks;
    need->absent_count = absence->count;
}

void tool_waits_link(RunSummary *summary, bool stuck)
{
    bool all_wait = true;
    for (RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        bool waits = rank->thread_count == 0 || rank->failed;
        for (size_t i = 0; i < rank->thread_count; i++) {
            ThreadSummary *thread = &rank->threads[i];
            waits |= thread->state == ACTIVITY_INSIDE || thread->state == ACTIVITY_POLLING ||
                     (tool_thread_is_blocked(thread) && thread->wait != WAIT_IDLE);
            for (size_t j = 0; j < thread->need_count; j++)
                if (thread->needs[j].need.kind == NEED_COLLECTIVE)
                    find_absent(summary, &thread->needs[j]);
        }
        all_wait &= waits;
    }
    if (stuck)
        tool_cycle_find(summary, all_wait);
}

static bool awaits_message(const RankSummary *rank, int peer, const NeedSummary *like)
{
    for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++)
        for (const NeedSummary *need = it->needs; need < it->needs + it->need_count; need++)
            if (need->need.kind == NEED_RECEIVE &&
                strcmp(need->comm->name, like->comm->name) == 0 &&
                (need->world_peer == peer || need->world_peer == WILDCARD) &&
                (need->need.tag == like->need.tag || need->need.tag == WILDCARD))
                return true;
    return false;
}

/* Whether it needs nothing more of any program, but only that MPI does its work. */
static bool is_under_way(const RunSummary *summary, int rank, const NeedSummary *need)
{
    if (need->need.kind == NEED_SEND)
        return need->world_peer >= 0 && need->world_peer < summary->record->size &&
               awaits_message(&summary->ranks[need->world_peer], rank, need);
    return need->need.kind == NEED_OTHER ||
           (need->need.kind == NEED_COLLECTIVE && need->absent_count == 0);
}

bool tool_waits_are_deadlocked(const RunSummary *summary)
{
    for (int number = 0; number < summary->record->size; number++) {
        const RankSummary *rank = &summary->ranks[number];
        for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++)
            for (const NeedSummary *need = it->needs; need < it->needs + it->need_count; need++)
                if (is_under_way(summary, number, need))
                    return false;
    }
    return summary->cycle_length > 0;
}

static void free_values(Map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->entries[i].pointer);
    base_map_clear(map);
}

void tool_waits_free(RunSummary *summary)
{
    for (RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        for (size_t i = 0; i < rank->thread_count; i++) {
            free(rank->threads[i].needs);
            free(rank->threads[i].place);
        }
        free(rank->threads);
        free_values(&rank->comms);
    }
    free_values(&summary->absences);
    free(summary->cycle);
    free(summary->thread_cycle);
}
