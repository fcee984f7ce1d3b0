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

/* Whether the signal is in a set that /proc/PID/status shows, such as "SigBlk". */
bool tool_process_set_has(pid_t pid, const char *set, int signal);

/* Whether the signal has been sent to the process, which has yet to take it. */
bool tool_process_has_pending(pid_t pid, int signal);

/* Like kill, but a stopped process takes the signal in its first thread, as a running one would.
 * The kernel leaves it to whichever thread wakes first, so the first might run on without it. */
void tool_process_signal(pid_t pid, int signal);

typedef enum {
    THREAD_GONE,
    THREAD_BUSY,    /* running or doing I/O */
    THREAD_NAPPING, /* in nanosleep */
    THREAD_LOCKED,  /* on a futex, with no time limit: only another thread can wake it */
    THREAD_ASLEEP,  /* in any other way */
} ThreadState;

ThreadState tool_process_thread_state(pid_t thread);

/* Calls `visit` for each thread of a process. */
void tool_process_visit_threads(pid_t pid, void (*visit)(pid_t thread, void *context),
                                void *context);

void tool_process_signal_children_of(pid_t parent, int signal);

/* Calls `visit` for each child of a process. */
void tool_process_visit_children(pid_t parent, void (*visit)(pid_t pid, void *context),
                                 void *context);

/* Whether a shell would find a program of this name. */
bool tool_process_is_on_path(const char *name);

/* Calls `visit` for each descendant of this process. */
void tool_process_visit_descendants(void (*visit)(pid_t pid, void *context), void *context);

/* The number in one of this process's variables. */
long tool_process_variable(const char *name, long if_unset);

#endif
