/* What the supervisor and its peers on other hosts say to each other. All run the same mpirr on the
 * same kind of processor, so a message is a struct. */
#ifndef TOOLS_HOSTS_MESSAGES_H
#define TOOLS_HOSTS_MESSAGES_H

#include <stdint.h>

#include "libcontrol/board.h"

typedef enum {
    ROLE_NONE,    /* has not yet shown that it has the key */
    ROLE_AGENT,   /* tools/agent/agent.h */
    ROLE_SWEEPER, /* tools/launch/sweepers.h */
    ROLE_VIEWER,  /* `mpirr info` */
    ROLE_TUNNEL,  /* a gdbserver */
} Role;

/* Those marked with a star are answered with MESSAGE_DONE. */
typedef enum {
    MESSAGE_HELLO,   /* Hello: a peer's first */
    MESSAGE_WELCOME, /* Welcome: the supervisor's first */
    MESSAGE_DONE,
    MESSAGE_END, /* (*) the job is over */

    /* While recording. */
    MESSAGE_REPORT,    /* HostReport */
    MESSAGE_COPY,      /* (*) copy the tails into the folder `live` */
    MESSAGE_FREEZE,    /* (*) the three steps of ending a job that hangs; see source_tails.h */
    MESSAGE_TERMINATE, /* (*) */
    MESSAGE_THAW,
    MESSAGE_ENDING, /* EndingPlace, and the text of a Meta */

    /* In a replay. */
    MESSAGE_PEEK,    /* int32_t: a slot. Answered with MESSAGE_HEAD */
    MESSAGE_CLAIM,   /* the same */
    MESSAGE_HEAD,    /* that slot's first BOARD_HEAD_SIZE bytes, or nothing if there is none */
    MESSAGE_PATCH,   /* see mirror.h */
    MESSAGE_THREADS, /* ThreadEntry */
    MESSAGE_BUSY,    /* some rank here is at work */
    MESSAGE_BRIEF,   /* int32_t: whether to send only what could give a verdict */
    MESSAGE_FLUSH,   /* (*) send what has changed */
    MESSAGE_SIGNAL,  /* (*) RankSignal */
    MESSAGE_DEBUG,   /* (*) open a tunnel to a new gdbserver */
    MESSAGE_BYTES,   /* through a tunnel */
} MessageKind;

typedef struct {
    uint32_t role;
    int32_t slurm_tasks; /* these three are of the peer's Slurm step, or else 0 */
    int32_t slurm_task;
    uint32_t slurm_job;
    int32_t slurm_nodes; /* of that job */
} Hello;

typedef struct {
    double hang_timeout; /* of a recording */
    int32_t slots;       /* of a replay's board */
    int32_t unused;
} Welcome;

/* All that the supervisor knows of the ranks that one host records. It is sent when it changes,
 * which it does not while they are at work. */
typedef struct {
    int32_t job, size; /* the job's number in the record, and its ranks on all hosts */
    int32_t ranks, ended;
    int32_t stopped;    /* a rank that a signal has kept stopped for the hang timeout, or -1 */
    int32_t first_dead; /* as in a TailSource */
    int32_t unused;
    uint64_t first_dead_time;
    double idle; /* as in a Monitor */
} HostReport;

/* Where a sweeper is to append the job's ending, should the supervisor be killed. */
typedef struct {
    int64_t offset;
    uint32_t file_id, position;
} EndingPlace;

typedef struct {
    int32_t slot, number;
} RankSignal;

/* One entry of a rank's thread table. Unless the thread is located, it ends before the backtrace.
 */
typedef struct {
    int32_t slot;
    uint32_t index;
    ThreadStatus thread;
} ThreadEntry;

#endif
