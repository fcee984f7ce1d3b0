/* The agent's side of libcontrol/agent.h. */
#ifndef TOOLS_AGENT_REQUESTS_H
#define TOOLS_AGENT_REQUESTS_H

#include "libcontrol/agent.h"

typedef struct {
    AgentRequest request;
    pid_t pid; /* of the process that asks */
    int fd;
} Caller;

/* Lets go of all that this process has inherited but AGENT_SOCKET, so that no launcher waits for
 * it. False if that is no listening socket. */
bool agent_requests_open(void);

/* Takes the next request of one of the user's processes, if there is one. */
bool agent_requests_take(Caller *caller);

/* Each request that was taken gets one. */
void agent_requests_reply(const Caller *caller, bool is_done, const char *text);

#endif
