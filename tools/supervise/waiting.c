#include "tools/supervise/waiting.h"

#include "libformat/calls.h"

/* A thread that is outside MPI may be computing, or only waiting for one that is inside. */
static bool has_thread_at_work(const RankSnapshot *rank, RankTrend trend)
{
    const ProcessSnapshot *process = &rank->process;
    return process->busy_threads > 0 || (process->busy_polling > 0 && !trend.still_polls) ||
           (process->busy_blocked > 0 && trend.threads_moved);
}

/* With no thread in MPI: whether all wait for each other, and none will wake by itself. */
static bool is_locked_up(const RankSnapshot *rank, RankTrend trend)
{
    const ProcessSnapshot *process = &rank->process;
    if (rank->threads_blocked == 0 || trend.threads_moved || process->state == PROCESS_TRACED ||
        process->state == PROCESS_STOPPED)
        return false;
    if (process->state == PROCESS_UNKNOWN)
        return rank->threads_blocked == rank->threads;
    return process->busy_threads + process->busy_polling + process->sleeping_threads == 0;
}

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
    if (waiting == 0 && is_locked_up(rank, trend))
        return WAITING_YES;
    if (waiting == 0)
        return WAITING_NO;
    if (process->state == PROCESS_UNKNOWN)
        waiting += trend.threads_moved ? 0 : rank->threads_blocked;
    bool others_rest = process->state == PROCESS_UNKNOWN ? waiting == rank->threads
                                                         : !has_thread_at_work(rank, trend);
    return others_rest ? WAITING_YES : WAITING_NO;
}

/* One thread's wait, of which `own` is the judgement, says nothing of the others. Any that is busy
 * or asleep may be on its way. */
static Waiting judge_threads(const RankSnapshot *rank, RankTrend trend, Waiting own)
{
    trend.still_polls = false;
    if (has_thread_at_work(rank, trend))
        return WAITING_NO;
    if (rank->process.sleeping_threads > 0 || trend.threads_moved)
        return WAITING_MAYBE;
    return rank->awaits_thread && !rank->next_thread_in_mpi ? WAITING_YES : own;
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
    if (trend.was_idle)
        return judge_threads(rank, trend,
                             rank->idle_is_exact || trend.is_blocked ? WAITING_YES : WAITING_MAYBE);
    if (rank->process.state == PROCESS_GONE ||
        (rank->threads_in_mpi == 0 && is_locked_up(rank, trend)))
        return WAITING_YES;
    if (!may_wait_uncounted(rank))
        return WAITING_NO;
    return judge_threads(rank, trend, trend.is_blocked ? WAITING_YES : WAITING_MAYBE);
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
    const ThreadSummary *caller = tool_rank_sole_caller(now);
    if (!caller || caller->state != ACTIVITY_INSIDE || caller->need_count != 1)
        return false;
    const NeedSummary *need = caller->needs;
    if (need->need.kind != NEED_COLLECTIVE || need->comm->remote_size)
        return false;
    /* MPI_Finalize runs callbacks, which may have calls to make yet. */
    if (need->need.call == CALL_MPI_Finalize)
        return need->absent_count > 0 && exhausted;
    return lacks_member(need, rank);
}
