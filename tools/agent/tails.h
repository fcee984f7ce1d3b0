/* The ranks on this host's roll (libcontrol/agent.h), for an agent or a sweeper.
 *
 * Only this host sees their tails as they are. So it alone seals them, with ordinary writes that a
 * network file system passes on when the file is closed.
 */
#ifndef TOOLS_AGENT_TAILS_H
#define TOOLS_AGENT_TAILS_H

#include "tools/supervise/source_tails.h"

typedef struct {
    TailSource tails;       /* of the latest job */
    uint64_t pid_namespace; /* whose ranks to take, or 0 for all */
    char *path;
    int fd;
    off_t offset;
    int ended_when_sealed;
} Roll;

void agent_roll_open(Roll *roll, const char *dir, uint64_t pid_namespace);

/* Takes the ranks that have been added. True if `tails` has been opened anew for a later job. */
bool agent_roll_read(Roll *roll);

/* Seals those that have ended. */
void agent_roll_seal(Roll *roll);

/* Waits for at most `seconds` for all to end, and seals. True if all have. */
bool agent_roll_await(Roll *roll, double seconds);

/* Removes this host's folders of tails, if they are empty. */
void agent_roll_tidy(void);

void agent_roll_close(Roll *roll);

#endif
