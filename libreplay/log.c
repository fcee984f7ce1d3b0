#include "libreplay/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libreplay/job.h"
#include "libreplay/os/clock.h"
#include "libreplay/os/sync.h"
#include "libshim/core/agent.h"
#include "libshim/core/modules.h"
#include "libshim/core/process.h"
#include "libshim/core/warning.h"
#include "libreplay/os/output.h"

enum { SECONDS_FOR_RANK_0_TO_SPEAK = 5 };

BoardSlot *replay_log_slot(int rank)
{
    if (replayer.slot)
        return replayer.slot;
    shim_agent_claim(shim.first_slot + rank);
    BoardSlot *slot = shim_process_map_slot(rank);
    if (slot && slot->state != BOARD_ABSENT) {
        snprintf(slot->message, sizeof slot->message,
                 "  recorded  no further MPI job\n  replayed  the command started another\n");
        slot->state = BOARD_DIVERGED;
        shim_agent_flush();
        base_fatal("rank %d has been started in more MPI jobs than the record holds", rank);
    }
    replayer.supervised = slot;
    replayer.slot = slot = slot ? slot : base_alloc(1, sizeof *slot);
    slot->identity = base_identity_own();
    if (replayer.supervised)
        shim_process_open_thread_table(rank, slot);
    gethostname(slot->host, sizeof slot->host - 1);
    return slot;
}

static void check_size(const char *dir, int rank, int size)
{
    RankFile first = {.fd = -1};
    int recorded = replayer.file.size;
    if (!recorded && format_rank_open(&first, dir, 0))
        recorded = first.size;
    format_rank_close(&first);
    if (!recorded || recorded == size)
        return;
    if (rank != 0)
        sleep(SECONDS_FOR_RANK_0_TO_SPEAK);
    base_fatal("%s was recorded with %d rank%s, and this job has %d", dir, recorded,
               recorded == 1 ? "" : "s", size);
}

static void check_program(int rank)
{
    Module program = {0};
    shim_module_program(&program);
    const char *recorded = format_meta_get(&replayer.file.meta, "build_id", "");
    replayer.rebuilt = strcmp(program.build_id, recorded) != 0;
    if (replayer.rebuilt && rank == 0)
        base_remark("%s has been rebuilt since it was recorded; replaying it all the same",
                    program.path);
}

static void check_cycles(void)
{
    const char *entry = format_meta_get(&replayer.file.meta, "unpatched", NULL);
    const char *module = entry ? strchr(entry, ' ') : NULL;
    if (module && replay_log_caveat_for_all(CAVEAT_CYCLES))
        base_remark("warning: the record lacks some reads of the cycle counter by %s, so the "
                    "replay may differ",
                    module + 1);
}

void replay_log_open(int rank, int size)
{
    replay_job_enter(rank);
    const char *dir = replay_job_folder();
    RankFile *file = &replayer.file;
    bool opened = format_rank_open(file, dir, rank);
    check_size(dir, rank, size);
    shim.status = &replay_log_slot(rank)->status;

    /* A supervisor has checked the record, and lets a damaged one through only when asked to. */
    if (!opened || (file->damage != DAMAGE_NONE && !replayer.supervised))
        base_fatal("%s", file->problem);

    check_program(rank);
    replayer.verify = format_meta_number(&file->meta, "verify", 0);
    replayer.last_call = file->status.calls ? file->status.calls : UINT64_MAX;
    replayer.last_fold = file->status.calls ? file->status.folded : UINT64_MAX;
    replayer.cursor = format_cursor_open(file, STREAM_CALLS);
    replayer.may_cancel = file->good.version == 1 || format_meta_number(&file->meta, "cancels", 0);
    replayer.lookahead = replayer.may_cancel ? format_lookahead_open(file)
                                             : format_lookahead_open_for_wildcards(file);
    replay_clock_open(file);
    replay_sync_open(replayer.slot, replayer.supervised);
    replay_output_open(file, &replayer.slot->output, replayer.supervised);
    check_cycles();
    replayer.slot->first_of = rank == 0 ? size : 0;
    replayer.slot->state = BOARD_RUNNING;
}

void replay_log_begin(void)
{
    replayer.head = format_cursor_next(replayer.cursor);
    replay_log_skip_bookkeeping();
}

/* False if the event is not bookkeeping. */
static bool apply_bookkeeping(const Event *event)
{
    switch (event->kind) {
    case EVENT_FOLD:
        replayer.folding = true;
        return true;
    case EVENT_THREAD:
        replayer.thread = (uint64_t)event->bytes;
        return true;
    case EVENT_WARNING:
        replay_log_caveat(CAVEAT_UNREPRODUCED);
        if (event->index)
            shim_warn_unreproduced(event->call);
        return true;
    default:
        return event->kind >= EVENT_MATCH && event->kind <= EVENT_DROP;
    }
}

void replay_log_skip_bookkeeping(void)
{
    Cursor *cursor = replayer.cursor;
    for (; replayer.head && apply_bookkeeping(replayer.head);
         replayer.head = format_cursor_next(cursor)) {
        replayer.slot->events = cursor->count;
        replay_observers_event(replayer.head, cursor->count - 1);
    }
    const Event *head = replayer.head;
    uint64_t polls = replayer.file.status.polls;
    if (!head && cursor->corrupt)
        base_fatal("%s is corrupt after event %llu", replayer.file.path,
                   (unsigned long long)cursor->count);
    if (!head)
        replayer.polls_left = polls > shim.status->polls ? polls - shim.status->polls : 0;
    else if (head->kind == EVENT_POLLS || head->flags & FLAG_POLLED)
        replayer.polls_left = cursor->value;
}

const Activity *replay_log_last_activity(void)
{
    static const Activity unknown;
    if (!shim.threaded)
        return &replayer.file.status.activity;
    const ThreadStatus *own = format_threads_find(&replayer.file.threads, shim_thread.name);
    return own ? &own->activity : &unknown;
}

bool replay_log_ended_in(CallId call)
{
    const Activity *last = replay_log_last_activity();
    return last->state == ACTIVITY_INSIDE && last->call == call &&
           (shim.threaded || shim.status->calls == replayer.last_call);
}

static void unmap_slot(BoardSlot *slot)
{
    size_t skip = (uintptr_t)slot % (size_t)getpagesize();
    munmap((char *)slot - skip, skip + sizeof *slot);
}

bool replay_log_others_are_stuck(uint64_t *progress)
{
    if (replayer.slot->relay.is_relayed)
        return replayer.slot->relay.all_are_stuck;
    uint64_t before = *progress;
    bool all_wait = replayer.supervised;
    *progress = 1;
    for (int rank = 0; rank < replayer.file.size && all_wait; rank++) {
        BoardSlot *slot = rank == replayer.file.rank ? NULL : shim_process_map_slot(rank);
        if (!slot)
            continue;
        all_wait = control_board_is_waiting(slot);
        *progress += slot->events + slot->status.calls;
        unmap_slot(slot);
    }
    return all_wait && *progress == before;
}

bool replay_log_all_are_finishing(void)
{
    if (replayer.slot->relay.is_relayed)
        return replayer.slot->relay.all_are_finishing;
    for (; replayer.finishing.rank < replayer.file.size; replayer.finishing.rank++) {
        int rank = replayer.finishing.rank;
        if (!replayer.finishing.slot)
            replayer.finishing.slot = shim_process_map_slot(rank);
        BoardSlot *slot = replayer.finishing.slot;
        if (!slot)
            continue;
        if (rank != replayer.file.rank && !control_board_is_finishing(slot))
            return false;
        unmap_slot(slot);
        replayer.finishing.slot = NULL;
    }
    return true;
}

bool replay_log_caveat(uint32_t caveat)
{
    bool is_new = !(replayer.slot->caveats & caveat);
    replayer.slot->caveats |= caveat;
    return is_new;
}

bool replay_log_caveat_for_all(uint32_t caveat)
{
    if (!replay_log_caveat(caveat))
        return false;
    BoardSlot *first = replayer.supervised ? shim_process_map_slot(0) : NULL;
    return !first || !(atomic_fetch_or(&first->remarked, caveat) & caveat);
}

void replay_clock_caveat(const char *remark)
{
    if (replayer.supervised)
        snprintf(replayer.slot->clock_remark, sizeof replayer.slot->clock_remark, "%s", remark);
    else
        base_remark("%s", remark);
    replay_log_caveat(CAVEAT_CLOCKS);
}
