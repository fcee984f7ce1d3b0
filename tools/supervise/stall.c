#include "tools/supervise/stall.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/calls.h"
#include "libbase/support.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"

/* On an overloaded machine rounds are long, and so it takes more time to make up a stall. */
static const double SHORTEST_ROUND = 0.1, MOST_PER_ROUND = 0.25, INEXACT_FACTOR = 12;

/* Seconds without progress after which it is worth reading the record to see who is missing. */
static const double LOOK_AFTER = 1;

typedef enum { WAIT_NONE, WAIT_MAYBE, WAIT_SURE } Wait;

static int count_inside(const BoardSlot *slot)
{
    int inside = 0;
    for (int i = 0; i < STATUS_THREADS; i++)
        inside += slot->status.threads[i].state == ACTIVITY_INSIDE;
    return inside;
}

bool tool_stall_is_inside(const BoardSlot *slot)
{
    return count_inside(slot) > 0;
}

static bool is_doing_io(const BoardSlot *slot)
{
    for (int i = 0; i < STATUS_THREADS; i++)
        if (slot->status.threads[i].state == ACTIVITY_INSIDE &&
            format_call_info(slot->status.threads[i].call)->shape == SHAPE_FILE)
            return slot->idle_is_exact || tool_process_state(slot->pid) == 'D';
    return false;
}

/* One thread's wait says nothing of the others. Those that wait in MPI spin or nap, so any further
 * thread that is busy or asleep is the program's own, and may be on its way. */
static Wait judge_threads(const BoardSlot *slot)
{
    ThreadCounts counts = tool_process_count_threads(slot->pid);
    if (counts.busy + counts.sleeping > count_inside(slot))
        return counts.busy ? WAIT_NONE : WAIT_MAYBE;
    bool turn_is_taken = !slot->awaits_turn;
    for (int i = 0; i < STATUS_THREADS; i++)
        turn_is_taken |= slot->status.threads[i].thread == slot->turn_thread &&
                         slot->status.threads[i].state == ACTIVITY_INSIDE;
    if (turn_is_taken)
        return slot->idle_is_exact ? WAIT_SURE : WAIT_MAYBE;
    return slot->turn_tid && tool_process_awaits_lock(slot->turn_tid) ? WAIT_SURE : WAIT_MAYBE;
}

static Wait judge(const BoardSlot *slot, uint64_t idle_before, bool barred)
{
    if (slot->state != BOARD_RUNNING)
        return slot->state == BOARD_ABSENT ? WAIT_NONE : WAIT_SURE;
    bool threaded = slot->awaits_turn || slot->status.threads[1].state != ACTIVITY_UNUSED;
    if (slot->idle != idle_before && threaded)
        return judge_threads(slot);
    if (slot->idle != idle_before)
        return slot->idle_is_exact || barred ? WAIT_SURE : WAIT_MAYBE;
    char state = tool_process_state(slot->pid);
    if (state == 0 || state == 'Z')
        return WAIT_SURE;
    /* Some waits inside the MPI library never pass through the loop that counts idleness. Where
     * that loop is seen, a rank that runs outside it is at work, as in a user's operation. */
    bool unseen =
        tool_stall_is_inside(slot) && !is_doing_io(slot) &&
        (slot->idle_is_exact || slot->has_hook ? state == 'S' : state != 't' && state != 'T');
    if (unseen && barred && !threaded)
        return WAIT_SURE;
    return unseen ? WAIT_MAYBE : WAIT_NONE;
}

const RankStatus *tool_stall_status(const BoardSlot *slot)
{
    static RankStatus copy;
    copy = slot->status;
    format_status_sanitize(&copy);
    return &copy;
}

static const RankStatus *where(void *context, int rank, uint64_t *events)
{
    const BoardSlot *slot = (const BoardSlot *)context + rank;
    *events = slot->events;
    return tool_stall_status(slot);
}

void tool_stall_read(RunSummary *summary, const BoardSlot *slots, const Record *record)
{
    tool_summary_read_at(summary, record, where, (void *)slots);
}

/* Whether a collective needs one of the members that have not begun it. Some can be left before all
 * have joined, and others can have nothing to exchange with some members. */
static bool lacks_member(const NeedSummary *need, int rank)
{
    int32_t root = format_comm_peer(need->comm, need->need.peer);
    switch (need->need.call) {
    case CALL_MPI_Bcast:
    case CALL_MPI_Scatter:
        for (size_t i = 0; i < need->absent_count; i++)
            if (need->absent[i] == root)
                return true;
        return false;
    case CALL_MPI_Gather:
    case CALL_MPI_Reduce:
        return need->absent_count > 0 && rank == root;
    case CALL_MPI_Allgather:
    case CALL_MPI_Allreduce:
    case CALL_MPI_Alltoall:
    case CALL_MPI_Barrier:
    case CALL_MPI_Comm_dup:
    case CALL_MPI_Comm_split:
        return need->absent_count > 0;
    default:
        return false;
    }
}

static bool is_barred(const RankSummary *now, const BoardSlot *slot, int rank)
{
    if (now->thread_count != 1 || now->threads[0].state != ACTIVITY_INSIDE ||
        now->threads[0].need_count != 1)
        return false;
    const NeedSummary *need = now->threads[0].needs;
    if (need->need.kind != NEED_COLLECTIVE || need->comm->remote_size)
        return false;
    /* MPI_Finalize runs callbacks, which may have calls to make yet. */
    if (need->need.call == CALL_MPI_Finalize)
        return need->absent_count > 0 && slot->exhausted;
    return lacks_member(need, rank);
}

static void find_barred(Stall *stall, const BoardSlot *slots, const Record *record)
{
    RunSummary now;
    tool_stall_read(&now, slots, record);
    stall->barred = base_alloc((size_t)record->size, sizeof *stall->barred);
    for (int rank = 0; rank < record->size; rank++)
        stall->barred[rank] = is_barred(&now.ranks[rank], &slots[rank], rank);
    tool_summary_free(&now);
}

static void begin_round(Stall *stall, const BoardSlot *slots, int size, double now)
{
    stall->round_time = now;
    for (int rank = 0; rank < size; rank++)
        stall->idle[rank] = slots[rank].idle;
}

void tool_stall_sample(Stall *stall, const BoardSlot *slots, int size, const Record *record)
{
    double now = tool_seconds();
    uint64_t progress = 0;
    for (const BoardSlot *slot = slots; slot < slots + size; slot++)
        progress += slot->state + slot->events + slot->status.calls;
    bool first = !stall->idle;
    if (first)
        stall->idle = base_alloc((size_t)size, sizeof *stall->idle);
    if (first || progress != stall->progress) {
        stall->progress = progress;
        stall->progress_time = now;
        stall->quiet = 0;
        free(stall->barred);
        stall->barred = NULL;
        begin_round(stall, slots, size, now);
    }
    stall->still = now - stall->progress_time;
    if (now - stall->round_time < SHORTEST_ROUND)
        return;
    Wait least = WAIT_SURE;
    for (int rank = 0; rank < size && least != WAIT_NONE; rank++) {
        Wait wait = judge(&slots[rank], stall->idle[rank], stall->barred && stall->barred[rank]);
        least = MIN(least, wait);
    }
    if (least == WAIT_NONE)
        return;
    double length = MIN(now - stall->round_time, MOST_PER_ROUND);
    stall->quiet += least == WAIT_SURE ? length : length / INEXACT_FACTOR;
    if (least == WAIT_MAYBE && record && !stall->barred &&
        stall->quiet * INEXACT_FACTOR >= LOOK_AFTER)
        find_barred(stall, slots, record);
    begin_round(stall, slots, size, now);
}

void tool_stall_free(Stall *stall)
{
    free(stall->idle);
    free(stall->barred);
}
