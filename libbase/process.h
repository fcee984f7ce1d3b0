/* What /proc says about a process on this host. */
#ifndef LIBBASE_PROCESS_H
#define LIBBASE_PROCESS_H

#include <stdint.h>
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

/* Closes every descriptor of this process. */
void base_process_close_all(void);

#endif
