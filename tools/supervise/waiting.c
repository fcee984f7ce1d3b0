#include "tools/supervise/waiting.h"

#include "libformat/calls.h"

Waiting tool_waiting_recorded(const RankSnapshot *rank, RankTrend trend)
{
    if (rank->state == BOARD_ABSENT || rank->recording_stopped)
        return WAITING_NO;
    if (rank->has_ended)
        return WAITING_ENDED;
    const ProcessSnapshot *process = &rank->process;
    int waiting = rank->threads_in_mpi + (trend.still_polls ? rank->threads_polling : 0);
    if (process->state == PROCESS_TRACED || process->state == PROCESS_STOPPED)
        return WAITING_NO;
    /* A target that stays outside MPI holds up the call, and may be waiting for what follows it. */
    if (waiting == 0 && trend.is_awaited)
        return process->state == PROCESS_SLEEPING ? WAITING_YES : WAITING_MAYBE;
    if (waiting == 0)
        return WAITING_NO;
    /* A thread that is outside MPI may be computing, or only waiting for the one inside. */
    bool others_rest = waiting == rank->threads ||
                       (process->state != PROCESS_UNKNOWN && process->busy_threads <= waiting);
    return others_rest ? WAITING_YES : WAITING_NO;
}

/* One thread's wait says nothing of the others. Those that wait in MPI spin or nap, so any further
 * thread that is busy or asleep is the program's own, and may be on its way. */
static Waiting judge_threads(const RankSnapshot *rank)
{
    const ProcessSnapshot *process = &rank->process;
    if (process->busy_threads + process->sleeping_threads > rank->threads_in_mpi)
        return process->busy_threads ? WAITING_NO : WAITING_MAYBE;
    if (!rank->awaits_thread || rank->next_thread_in_mpi)
        return rank->idle_is_exact ? WAITING_YES : WAITING_MAYBE;
    return process->next_thread_blocked ? WAITING_YES : WAITING_MAYBE;
}

/* Some waits inside the MPI library never pass through the loop that counts idleness. Where that
 * loop is seen, a rank that runs outside it is at work, as in a user's operation. */
static bool may_wait_uncounted(const RankSnapshot *rank)
{
    ProcessState state = rank->process.state;
    bool does_io = rank->in_file_call && (rank->idle_is_exact || state == PROCESS_IN_IO);
    if (rank->threads_in_mpi == 0 || does_io)
        return false;
    if (rank->idle_is_exact || rank->has_hook)
        return state == PROCESS_SLEEPING;
    return state != PROCESS_TRACED && state != PROCESS_STOPPED;
}

Waiting tool_waiting_replayed(const RankSnapshot *rank, RankTrend trend)
{
    if (rank->state != BOARD_RUNNING)
        return rank->state == BOARD_ABSENT ? WAITING_NO : WAITING_YES;
    bool threaded = control_snapshot_is_threaded(rank);
    if (trend.was_idle && threaded)
        return judge_threads(rank);
    if (trend.was_idle)
        return rank->idle_is_exact || trend.is_blocked ? WAITING_YES : WAITING_MAYBE;
    if (rank->process.state == PROCESS_GONE)
        return WAITING_YES;
    if (!may_wait_uncounted(rank))
        return WAITING_NO;
    return trend.is_blocked && !threaded ? WAITING_YES : WAITING_MAYBE;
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

bool tool_waiting_is_blocked(const RankSummary *now, int rank, bool exhausted)
{
    if (now->thread_count != 1 || now->threads[0].state != ACTIVITY_INSIDE ||
        now->threads[0].need_count != 1)
        return false;
    const NeedSummary *need = now->threads[0].needs;
    if (need->need.kind != NEED_COLLECTIVE || need->comm->remote_size)
        return false;
    /* MPI_Finalize runs callbacks, which may have calls to make yet. */
    if (need->need.call == CALL_MPI_Finalize)
        return need->absent_count > 0 && exhausted;
    return lacks_member(need, rank);
}
