#include "tools/outcome/collectives.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/table.h"
#include "libformat/calls.h"
#include "tools/util/text.h"

enum { MOST_FOLLOWED = 256, SUM_COUNT = 1 << 14, MOST_COMPARED = 4 };

static const uint64_t DIGEST_FACTOR = 0x9e3779b97f4a7c15U;

/* One rank's collectives on one communicator. */
typedef struct {
    uint64_t key; /* the same on all members; 0 for a communicator that cannot be compared */
    uint64_t count, digest;
    int64_t weight;
    bool is_final; /* the rank can make no more */
    char name[sizeof((HistoryComm *)0)->name];
    uint64_t serial;
} Tally;

/* Members with equal tallies. */
typedef struct {
    Tally tally;
    int *ranks;
    size_t count, capacity;
} Party;

typedef struct {
    Party *parties;
    size_t count, capacity;
} Followed;

struct CollectiveAudit {
    RunSummary *summary;
    Map tallies;         /* of the rank being read, by the communicator's number */
    Map followed;        /* by key */
    uint32_t newest;     /* the communicator whose members are being read, */
    int64_t members_due; /* and how many are yet to come */
    bool is_threaded, is_second_reading;
    uint64_t sums[SUM_COUNT];
};

static bool is_collective(const Event *event)
{
    if (event->kind != EVENT_CALL)
        return false;
    const CallInfo *info = format_call_info(event->call);
    return info->shape == SHAPE_COLLECTIVE || info->shape == SHAPE_COMM_CREATE ||
           info->shape == SHAPE_WIN_CREATE || info->shape == SHAPE_WIN_SHARE ||
           (info->shape == SHAPE_PERSISTENT && info->flow != FLOW_NONE) ||
           event->call == CALL_MPI_File_open;
}

/* MPI_Bcast matches MPI_Bcast_c. On an intercommunicator each member spells the root its own way.
 */
static uint64_t signature_of(const HistoryComm *comm, unsigned call, int32_t root)
{
    static uint64_t kinds[CALL_COUNT];
    call = call < CALL_COUNT ? call : CALL_NONE;
    if (!kinds[call]) {
        const char *name = format_call_name(call);
        size_t length = strlen(name);
        kinds[call] = base_hash_bytes(name, length - (strcmp(name + length - 2, "_c") ? 0 : 2));
    }
    return kinds[call] + (uint64_t)(comm->remote_size ? WILDCARD : root);
}

bool tool_collectives_agree(const HistoryComm *comm, unsigned call, int32_t root,
                            unsigned other_call, int32_t other_root)
{
    return signature_of(comm, call, root) == signature_of(comm, other_call, other_root);
}

/* The parts of a split share a name, so the lowest member tells them apart. Threads may make
 * communicators from groups in any order, and so number them differently. */
static Tally begin_tally(const HistoryComm *comm, int rank, bool has_threads)
{
    Tally tally = {.serial = comm->serial};
    int64_t lowest = INT32_MAX;
    int64_t members = 0;
    for (const MemberRange *it = comm->ranges; it < comm->ranges + comm->range_count; it++) {
        lowest = MIN(lowest, it->first + MIN(0, (int64_t)it->stride * (it->count - 1)));
        members += it->count;
    }
    if (members < 2 || lowest < 0 || (has_threads && strncmp(comm->name, "world", 5) != 0))
        return tally;
    tally.key = base_key_of_text((uint64_t)lowest + 1, comm->name);
    tally.weight = rank == lowest ? 1 - members : 1;
    memcpy(tally.name, comm->name, sizeof tally.name);
    return tally;
}

static void join_party(Followed *followed, const Tally *tally, int rank)
{
    Party *party = followed->parties;
    Party *end = party + followed->count;
    while (party < end &&
           (party->tally.count != tally->count || party->tally.digest != tally->digest ||
            party->tally.is_final != tally->is_final))
        party++;
    if (party == end) {
        followed->parties = base_reserve(followed->parties, &followed->capacity,
                                         followed->count + 1, sizeof *party);
        party = &followed->parties[followed->count++];
        *party = (Party){.tally = *tally};
    }
    party->ranks = base_reserve(party->ranks, &party->capacity, party->count + 1, sizeof rank);
    party->ranks[party->count++] = rank;
}

static void submit(CollectiveAudit *audit, const Tally *tally, int rank)
{
    if (!tally->key)
        return;
    uint64_t *sum = &audit->sums[base_hash(tally->key, 0) % SUM_COUNT];
    Followed *followed = base_map_get(&audit->followed, tally->key, 0);
    if (!followed && audit->followed.count < MOST_FOLLOWED && (!audit->is_second_reading || *sum))
        followed = base_map_put(&audit->followed, tally->key, 0)->pointer =
            base_alloc(1, sizeof *followed);
    if (followed)
        join_party(followed, tally, rank);
    else if (!audit->is_second_reading)
        *sum += (uint64_t)tally->weight * base_hash(tally->key, tally->digest);
}

/* A number is given to a new communicator only once the old one has been freed. */
static Tally *tally_of(CollectiveAudit *audit, const History *history, uint32_t number)
{
    const HistoryComm *comm = format_history_comm(history, number);
    int rank = history->file->rank;
    MapEntry *entry = base_map_put(&audit->tallies, number, 0);
    if (!entry->pointer)
        entry->pointer = base_alloc(1, sizeof(Tally));
    Tally *tally = entry->pointer;
    if (tally->serial != comm->serial) {
        tally->is_final = true;
        submit(audit, tally, rank);
        *tally = begin_tally(comm, rank, audit->is_threaded);
    }
    return tally;
}

CollectiveAudit *tool_collectives_start(RunSummary *summary)
{
    CollectiveAudit *audit = base_alloc(1, sizeof *audit);
    audit->summary = summary;
    audit->is_threaded = format_meta_number(&summary->record->meta, "threaded", 0);
    return audit;
}

/* A member that makes no collective on a communicator needs a tally too. */
void tool_collectives_add_step(CollectiveAudit *audit, const History *history, const Step *step)
{
    const Event *event = &step->event;
    if (event->kind == EVENT_COMM) {
        audit->newest = event->comm;
        audit->members_due = (int64_t)event->peer + event->tag;
    } else if (event->kind == EVENT_MEMBERS && (audit->members_due -= event->index) == 0) {
        tally_of(audit, history, audit->newest);
    } else if (is_collective(event) && step->comm->size) {
        Tally *tally = tally_of(audit, history, event->comm);
        tally->count++;
        tally->digest = tally->digest * DIGEST_FACTOR + DIGEST_FACTOR +
                        signature_of(step->comm, event->call, event->peer);
    }
}

void tool_collectives_end_rank(CollectiveAudit *audit, const History *history)
{
    const RankSummary *rank = &audit->summary->ranks[history->file->rank];
    tally_of(audit, history, COMM_ID_WORLD);
    for (size_t i = 0; i < audit->tallies.capacity; i++) {
        Tally *tally = audit->tallies.entries[i].pointer;
        if (!tally)
            continue;
        tally->is_final = rank->finalized;
        if (rank->damage == DAMAGE_NONE && !rank->stopped_errno)
            submit(audit, tally, history->file->rank);
        free(tally);
    }
    base_map_clear(&audit->tallies);
}

/* A rank's events again, as far as they were read before. */
typedef struct {
    RankFile file;
    History history;
    Step step;
    uint64_t left;
    uint64_t serial; /* of the communicator whose collectives are wanted */
} Walk;

static Walk *open_walk(const RunSummary *summary, int rank, uint64_t serial)
{
    Walk *walk = base_alloc(1, sizeof *walk);
    if (format_record_open_rank(summary->record, rank, &walk->file)) {
        format_history_open_without_ids(&walk->history, &walk->file);
        walk->left = summary->ranks[rank].events;
    }
    walk->serial = serial;
    return walk;
}

static bool take_step(Walk *walk)
{
    if (!walk->left)
        return false;
    walk->left--;
    return format_history_next(&walk->history, &walk->step);
}

static bool take_collective(Walk *walk)
{
    while (take_step(walk))
        if (walk->step.comm->serial == walk->serial && is_collective(&walk->step.event))
            return true;
    return false;
}

static void close_walk(Walk *walk)
{
    if (walk->history.file)
        format_history_close(&walk->history);
    format_rank_close(&walk->file);
    free(walk);
}

static void print_call(FILE *out, const Party *party, const Step *step)
{
    tool_text_put(out, tool_text_ranks(party->ranks, party->count));
    fprintf(out, " called %s", format_call_name(step->event.call));
    if (step->event.peer >= 0 && !step->comm->remote_size)
        fprintf(out, " with root %d", step->event.peer);
}

static bool waits_on(const RankSummary *rank, const char *comm)
{
    for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++)
        for (const NeedSummary *need = it->needs; need < it->needs + it->need_count; need++)
            if (need->need.kind == NEED_COLLECTIVE && strcmp(need->comm->name, comm) == 0)
                return true;
    return false;
}

/* In a job that was cut short, some ranks are always behind. In a hung one, a collective that
 * others still wait in shows in the list of waits. */
static bool is_left_behind(const RunSummary *summary, const Party *behind, const Party *ahead)
{
    if (behind->tally.is_final)
        return true;
    return summary->outcome == OUTCOME_HUNG && !summary->is_replayed &&
           !waits_on(&summary->ranks[behind->ranks[0]], behind->tally.name) &&
           (ahead->tally.count > behind->tally.count + 1 ||
            !waits_on(&summary->ranks[ahead->ranks[0]], ahead->tally.name));
}

/* `ahead` has made at least as many. NULL if nothing is wrong. */
static char *describe_mismatch(const RunSummary *summary, const Party *ahead, const Party *behind)
{
    Walk *one = open_walk(summary, ahead->ranks[0], ahead->tally.serial);
    Walk *other = open_walk(summary, behind->ranks[0], behind->tally.serial);
    const Event *call = &one->step.event;
    const Event *rival = &other->step.event;
    uint64_t ordinal = 1;
    bool has_call;
    bool has_rival = false;
    while ((has_call = take_collective(one)) && (has_rival = take_collective(other)) &&
           tool_collectives_agree(one->step.comm, call->call, call->peer, rival->call, rival->peer))
        ordinal++;
    char *description = NULL;
    if (has_call && (has_rival || is_left_behind(summary, behind, ahead))) {
        Text text;
        FILE *out = tool_text_open(&text);
        fprintf(out, "%s on %s: as collective %" PRIu64 ", ",
                has_rival ? "different collectives" : "a skipped collective", ahead->tally.name,
                ordinal);
        print_call(out, ahead, &one->step);
        fputs(", but ", out);
        if (has_rival) {
            print_call(out, behind, &other->step);
        } else {
            tool_text_put(out, tool_text_ranks(behind->ranks, behind->count));
            fputs(" never did", out);
        }
        description = tool_text_close(&text);
    }
    close_walk(one);
    close_walk(other);
    return description;
}

static void compare_parties(RunSummary *summary, const Followed *followed)
{
    const Party *end = followed->parties + followed->count;
    const Party *ahead = followed->parties;
    for (const Party *party = ahead; party < end; party++)
        ahead = party->tally.count > ahead->tally.count ? party : ahead;
    int compared = 0;
    for (const Party *party = followed->parties; party < end && compared < MOST_COMPARED; party++) {
        if (party->tally.digest == ahead->tally.digest ||
            summary->mismatch_count == MOST_MISMATCHES)
            continue;
        compared++;
        char *description = describe_mismatch(summary, ahead, party);
        if (description)
            summary->mismatches[summary->mismatch_count++] = description;
    }
}

/* A parent comes before its children, whose mismatches may only follow from its own. */
static int compare_names(const void *left, const void *right)
{
    const Party *a = (*(const Followed *const *)left)->parties;
    const Party *b = (*(const Followed *const *)right)->parties;
    int order = strverscmp(a->tally.name, b->tally.name);
    return order ? order : a->ranks[0] - b->ranks[0];
}

static void settle_followed(CollectiveAudit *audit)
{
    Followed *all[MOST_FOLLOWED];
    size_t count = 0;
    for (size_t i = 0; i < audit->followed.capacity; i++)
        if (audit->followed.entries[i].pointer)
            all[count++] = audit->followed.entries[i].pointer;
    qsort(all, count, sizeof(Followed *), compare_names);
    for (size_t i = 0; i < count; i++) {
        compare_parties(audit->summary, all[i]);
        for (size_t j = 0; j < all[i]->count; j++)
            free(all[i]->parties[j].ranks);
        free(all[i]->parties);
        free(all[i]);
    }
    base_map_clear(&audit->followed);
}

static void read_again(CollectiveAudit *audit)
{
    audit->is_second_reading = true;
    for (int rank = 0; rank < audit->summary->record->size; rank++) {
        Walk *walk = open_walk(audit->summary, rank, 0);
        bool was_read = walk->left;
        while (take_step(walk))
            tool_collectives_add_step(audit, &walk->history, &walk->step);
        if (was_read)
            tool_collectives_end_rank(audit, &walk->history);
        close_walk(walk);
    }
    settle_followed(audit);
}

void tool_collectives_finish(CollectiveAudit *audit)
{
    settle_followed(audit);
    bool is_balanced = true;
    for (size_t i = 0; i < SUM_COUNT; i++)
        is_balanced &= !audit->sums[i];
    if (!is_balanced && !audit->summary->mismatch_count)
        read_again(audit);
    free(audit);
}
