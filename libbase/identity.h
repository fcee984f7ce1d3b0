/* Names a process so that another can find it, wherever either runs.
 *
 * A pid means something only on one host, in one pid namespace, and until it is used again. A
 * container may share its host's name and have pids of its own. So a pid that comes from a file or
 * from the board is never used as it is: base_identity_find gives the one that is valid here.
 */
#ifndef LIBBASE_IDENTITY_H
#define LIBBASE_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t machine;       /* a hash of the host's name and of its kernel's boot id */
    uint64_t pid_namespace; /* its inode number */
    uint64_t start;         /* as in ProcessFacts */
    int64_t pid;            /* in that namespace */
} Identity;

/* These two do not allocate. */
uint64_t base_identity_machine(void);
Identity base_identity_own(void);

/* Whether the process shares this one's pids, so that it has ended if it cannot be found. */
bool base_identity_is_near(const Identity *identity);

/* Its pid as this process sees it. 0 if it has ended or is out of sight. */
pid_t base_identity_find(const Identity *identity);

#endif
