/* What /proc says about a process on this host. */
#ifndef LIBBASE_PROCESS_H
#define LIBBASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct {
    uint64_t start; /* in ticks since boot, which tells it from a later one with its pid */
    pid_t parent;
    char name[16];
} ProcessFacts;

/* In a container, /proc may go by other pids than getpid does. */
enum { PROCESS_SELF = -1 };

/* All zeros if it has ended. */
ProcessFacts base_process_read(pid_t pid);

/* Opens /proc/PID/NAME for reading. */
FILE *base_process_open(pid_t pid, const char *name);

/* Whether some file that the process has mapped has `name` in its path. */
bool base_process_maps(pid_t pid, const char *name);

/* The sum of the numbers on the lines of /proc/PID/FILE whose names begin with `name`. */
uint64_t base_process_figure(pid_t pid, const char *file_name, const char *name, int base);

/* Whether a debugger is attached to the process. */
bool base_process_is_traced(pid_t pid);

/* Closes every descriptor of this process but `kept`, which may be -1. */
void base_process_close_all_but(int kept);

#endif
