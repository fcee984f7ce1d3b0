/* What /proc says about processes on this host. */
#ifndef TOOLS_UTIL_PROCESS_H
#define TOOLS_UTIL_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* The letter that ps shows for a process or thread, or 0 if there is none. */
char tool_process_state(pid_t id);

/* 0 if there is no such process. */
pid_t tool_process_parent(pid_t pid);

/* False for a zombie too. */
bool tool_process_is_alive(pid_t pid);

/* Whether a thread is blocked on a lock, a condition or another thread. */
bool tool_process_awaits_lock(pid_t thread);

typedef struct {
    int busy;     /* running or doing I/O */
    int sleeping; /* for a set time, in nanosleep */
} ThreadCounts;

ThreadCounts tool_process_count_threads(pid_t pid);

void tool_process_signal_children(int signal);

/* Calls `visit` for each descendant of this process. */
void tool_process_visit_descendants(void (*visit)(pid_t pid, void *context), void *context);

#endif
