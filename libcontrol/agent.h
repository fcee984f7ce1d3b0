/* What the processes of a job and their host's agent (tools/agent/agent.h) tell each other.
 *
 * The first process of a job to start on another host than the command's starts `mpirr agent`
 * there. So the job's own launcher carries it, whichever that is. The two meet at an abstract Unix
 * socket: whoever can bind it starts the agent, and hands it over as AGENT_SOCKET. Each end checks
 * that the other is the same user. A connection has one request and one reply.
 *
 * A rank that is being recorded also adds itself to its host's *roll*, a file in the record's
 * folder. That tells whoever looks after the host which ranks are there, even if the agent has been
 * killed, and without reading the files of all the others.
 */
#ifndef LIBCONTROL_AGENT_H
#define LIBCONTROL_AGENT_H

#include <inttypes.h>
#include <limits.h>

#include "libformat/record.h"

/* MPIRR_SUPERVISOR begins with two numbers of 16 hexadecimal digits, each followed by a comma: one
 * that names the run, and the command's machine (libbase/identity.h). The rest is the agent's. */
enum { SUPERVISOR_DIGITS = 16, AGENT_SOCKET = 3 };

#define ROLL_FILE_FORMAT LIVE_FOLDER_FORMAT "/roll-%016" PRIx64

typedef struct {
    int32_t job, rank;
    uint64_t pid_namespace;
} RollEntry;

typedef enum {
    AGENT_NEWS,  /* a process has started, or the roll has grown; there is no reply */
    AGENT_BOARD, /* where is this host's copy of the board? */
    AGENT_PEEK,  /* bring `slot` up to date in that copy */
    AGENT_CLAIM, /* the same, and it is this process's from now on */
    AGENT_FLUSH, /* pass on what has changed: this process is ending, and the agent may die too */
} AgentRequestKind;

typedef struct {
    uint32_t kind;
    int32_t slot;
} AgentRequest;

typedef struct {
    uint32_t is_done;
    char text[PATH_MAX]; /* the board's path, or else what went wrong */
} AgentReply;

#endif
