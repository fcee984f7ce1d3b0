#include "tools/supervise/source.h"

#include <string.h>

#include "libbase/process.h"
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

typedef struct {
    const ThreadTable *threads;
    ProcessSnapshot *process;
} Census;

/* A thread that the table lacks is taken for one of MPI's, which wait for the network. */
static void count_thread(pid_t id, void *context)
{
    const Census *census = context;
    ProcessSnapshot *process = census->process;
    const ThreadStatus *known = NULL;
    for (size_t i = 0; i < census->threads->count; i++)
        known = census->threads->items[i].id == id ? &census->threads->items[i] : known;
    if (known && known->activity.state == ACTIVITY_INSIDE)
        return;
    ThreadState state = tool_process_thread_state(id);
    if (!known && state == THREAD_BUSY && strcmp(base_process_read(id).name, HELPER_NAME) == 0)
        return;
    if (known && format_thread_is_blocked(known))
        process->busy_blocked += state == THREAD_BUSY;
    else if (state != THREAD_BUSY)
        process->sleeping_threads += state == THREAD_NAPPING || (known && state == THREAD_ASLEEP);
    else if (known && known->activity.state == ACTIVITY_POLLING)
        process->busy_polling++;
    else
        process->busy_threads++;
}

void tool_source_inspect(pid_t pid, const ThreadTable *threads, RankSnapshot *snapshot)
{
    snapshot->process = (ProcessSnapshot){.state = state_of(pid)};
    if (control_snapshot_is_threaded(snapshot))
        tool_process_visit_threads(pid, count_thread, &(Census){threads, &snapshot->process});
}
