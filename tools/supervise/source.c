#include "tools/supervise/source.h"

#include "tools/util/process.h"

static ProcessState state_of(pid_t pid)
{
    switch (tool_process_state(pid)) {
    case 0:
    case 'Z':
        return PROCESS_GONE;
    case 'S':
        return PROCESS_SLEEPING;
    case 'D':
        return PROCESS_IN_IO;
    case 'T':
        return PROCESS_STOPPED;
    case 't':
        return PROCESS_TRACED;
    default:
        return PROCESS_RUNNING;
    }
}

void tool_source_inspect(pid_t pid, pid_t next_tid, RankSnapshot *snapshot)
{
    ProcessSnapshot *process = &snapshot->process;
    process->state = state_of(pid);
    if (!control_snapshot_is_threaded(snapshot))
        return;
    ThreadCounts counts = tool_process_count_threads(pid);
    process->busy_threads = counts.busy;
    process->sleeping_threads = counts.sleeping;
    process->next_thread_blocked =
        snapshot->awaits_thread && next_tid && tool_process_awaits_lock(next_tid);
}
