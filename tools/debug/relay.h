/* The output of a replay that runs to a search's answer.
 *
 * The user has seen it all before, and it would bury the answer. So it goes through pipes, and is
 * thrown away until the user lets the rank run on.
 */
#ifndef TOOLS_DEBUG_RELAY_H
#define TOOLS_DEBUG_RELAY_H

#include <poll.h>

#include "tools/launch/job_spec.h"

enum { RELAY_STREAMS = 2 };

typedef struct {
    int ends[RELAY_STREAMS][2]; /* of standard output and error; all 0 while it is closed */
    bool is_shown;
} Relay;

/* Takes the job's output and errors. */
void debug_relay_open(Relay *relay, JobSpec *job);

void debug_relay_list(const Relay *relay, struct pollfd waits[RELAY_STREAMS]);

/* Takes what is in the pipes, without waiting. */
void debug_relay_pump(Relay *relay);

void debug_relay_close(Relay *relay);

#endif
