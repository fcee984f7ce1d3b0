/* Where a rank is and how it ended. The recorder updates this in place in the tail, so it is right
 * after any death; a replay keeps its own on the board. The layout is part of the record format.
 */
#ifndef LIBFORMAT_STATUS_H
#define LIBFORMAT_STATUS_H

#include <stdint.h>

#include "libformat/reductions.h"

enum {
    STATUS_NEEDS = 8,
    STATUS_FRAMES = 64,
    STATUS_MODULES = 16,
};

typedef enum { NEED_NONE, NEED_RECEIVE, NEED_SEND, NEED_COLLECTIVE, NEED_OTHER } NeedKind;

/* One thing that a call waits for. */
typedef struct {
    uint16_t kind;
    uint16_t call; /* the call that began the operation */
    uint32_t comm;
    int32_t peer; /* a rank in comm, or WILDCARD */
    int32_t tag;
} Need;

typedef enum {
    ACTIVITY_UNUSED,
    ACTIVITY_INSIDE,   /* in `call` */
    ACTIVITY_RETURNED, /* in the program's own code, after `call` */
    ACTIVITY_POLLING,  /* like RETURNED, and `call` was a poll that failed */
} ActivityState;

/* What one thread is doing. A wait on requests lists its needs once it has lasted a moment. */
typedef struct {
    uint16_t call;
    uint8_t state;
    uint8_t need_count;
    uint32_t needs_any; /* 1 if any one of the needs would end the wait */
    uint64_t thread;
    Need needs[STATUS_NEEDS];
} Activity;

typedef enum {
    ENDING_NONE,      /* still running, or killed by a signal that cannot be caught */
    ENDING_EXIT,      /* code is the exit status */
    ENDING_CRASH,     /* code is a signal that the rank brought on itself */
    ENDING_KILLED,    /* code is a signal from another process or the terminal */
    ENDING_ABORT,     /* code is MPI_Abort's */
    ENDING_MPI_ERROR, /* code is the error class; text has the message */
} EndingKind;

typedef struct {
    char path[448];
    char build_id[64]; /* hexadecimal, or empty */
} Module;

typedef struct {
    uint64_t address; /* of an instruction in the frame, less the module's load bias */
    uint32_t module;  /* an index, or STATUS_MODULES if unknown */
    uint32_t is_ours; /* 1 for a frame in mpirr or the MPI library */
} Frame;

/* Innermost frame first. */
typedef struct {
    uint32_t frame_count;
    uint32_t module_count;
    Frame frames[STATUS_FRAMES];
    Module modules[STATUS_MODULES];
} Backtrace;

/* A Python rank goes on from an uncaught exception, to MPI_Finalize or MPI_Abort, and ends in any
 * of the usual ways. The time, text, backtrace and `raised_after` then stay the exception's. */
typedef struct {
    uint32_t kind;
    int32_t code;
    uint64_t time;  /* nanoseconds since the epoch */
    uint64_t calls; /* RankStatus.calls then; a program that handles a signal goes on past it */
    union {
        uint64_t address;      /* the address that faulted */
        uint64_t raised_after; /* RankStatus.calls at the exception */
    };
    char text[512];
    Backtrace backtrace;
} Ending;

typedef struct {
    uint64_t calls;  /* interposed calls begun; they are numbered from 1 */
    uint64_t polls;  /* polls that failed */
    uint64_t folded; /* sends that went only into the digest */
    uint32_t digest; /* of the folded sends' and the failed polls' arguments */
    uint32_t finalized;
    uint32_t stopped_errno; /* not 0 if the recording had to stop, and why */
    uint16_t overflowed;    /* 1 if the ending is a stack overflow */
    uint16_t raised;        /* 1 after an uncaught Python exception; see Ending */
    /* Of the latest call; under MPI_THREAD_MULTIPLE, of the thread that initialised MPI. Other
     * threads have theirs in the thread table (thread_table.h). */
    Activity activity;
    union {
        Activity format_1_activities[15];
        ReductionStatus reductions; /* from format 2 on */
    };
    Ending ending;
    uint64_t empty_polls; /* polls that succeeded and changed nothing; only the recorder counts */
} RankStatus;

/* Stays the same, or 1 higher during a call, while the rank only polls in vain. */
static inline uint64_t format_status_progress(const RankStatus *status)
{
    return status->calls - status->polls - status->empty_polls;
}

/* Whether the rank ended through a fault of its own, as opposed to finishing or being killed. */
static inline int format_status_failed(const RankStatus *status)
{
    const Ending *ending = &status->ending;
    if (ending->kind == ENDING_EXIT)
        return ending->code != 0 || !status->finalized;
    return ending->kind == ENDING_CRASH || ending->kind == ENDING_ABORT ||
           ending->kind == ENDING_MPI_ERROR;
}

/* Whether the rank was stopped from outside. SIGKILL leaves no ending at all. */
static inline int format_ending_is_kill(EndingKind kind)
{
    return kind == ENDING_NONE || kind == ENDING_KILLED;
}

/* Makes a status that was read from a file safe to use: ends strings and bounds counts. */
void format_status_sanitize(RankStatus *status);
void format_activity_sanitize(Activity *activity);
void format_backtrace_sanitize(Backtrace *trace);
void format_module_sanitize(Module *module);

#endif
