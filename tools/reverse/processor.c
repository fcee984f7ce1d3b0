#include "tools/reverse/processor.h"

static int home = -1;
static cpu_set_t inherited;

void reverse_processor_bind(pid_t task, int processor)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    sched_setaffinity(task, sizeof only, &only);
}

void reverse_processor_unbind_self(void)
{
    if (home >= 0)
        sched_setaffinity(0, sizeof inherited, &inherited);
}

/* The server and the rank wake each other faster on one processor than across two. */
static void choose_home(void)
{
    sched_getaffinity(0, sizeof inherited, &inherited);
    home = sched_getcpu();
    reverse_processor_bind(0, home);
}

int reverse_processor_hold(Process *live)
{
    if (home < 0)
        choose_home();
    Thread *end = live->threads + live->thread_count;
    for (Thread *it = live->threads; it < end; it++)
        sched_getaffinity(it->id, sizeof it->affinity, &it->affinity);
    const cpu_set_t *allowed = &reverse_process_thread(live, live->running)->affinity;
    int processor = home;
    for (int i = 0; i < CPU_SETSIZE && !CPU_ISSET(processor, allowed); i++)
        processor = i;
    for (const Thread *it = live->threads; it < end; it++)
        reverse_processor_bind(it->id, processor);
    return processor;
}

void reverse_processor_release(const Process *live)
{
    for (const Thread *it = live->threads; it < live->threads + live->thread_count; it++)
        sched_setaffinity(it->id, sizeof it->affinity, &it->affinity);
}
