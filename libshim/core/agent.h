/* A process's side of libcontrol/agent.h. On the command's own host there is no agent, and these
 * functions do nothing but keep the roll. */
#ifndef LIBSHIM_CORE_AGENT_H
#define LIBSHIM_CORE_AGENT_H

#include <stdbool.h>

/* Whether the command that supervises this job is on another host. */
bool shim_agent_is_needed(void);

/* As a process starts: sees that the agent runs. In a replay, makes MPIRR_BOARD name the agent's
 * copy of the board, or ends the process. */
void shim_agent_start(void);

/* Once a rank that is being recorded has begun its file. */
void shim_agent_enrol(int job, int rank);

/* Before a slot of the board is read, and before it is used as this process's own. */
void shim_agent_peek(int slot);
void shim_agent_claim(int slot);

/* As a rank of a replay ends. It may be called in a signal handler. */
void shim_agent_flush(void);

#endif
