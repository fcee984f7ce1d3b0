/* How the ranks of a replay and the mpirr command that supervises them see each other: a file of
 * one BoardSlot per rank, which all of them map. MPIRR_BOARD names it. It lasts for one replay and
 * is not part of the record. Without a board, each rank speaks for itself.
 *
 * A rank writes its own slot, except for the fields marked as the supervisor's. In the states from
 * BOARD_PARKED on, it stays where it is, keeping MPI's progress going, until it is killed or
 * `release` is set. So one rank's end never makes the launcher kill another too early.
 */
#ifndef LIBCONTROL_BOARD_H
#define LIBCONTROL_BOARD_H

#include <stdatomic.h>

#include "libformat/status.h"

typedef enum {
    BOARD_ABSENT, /* has not initialised MPI */
    BOARD_RUNNING,
    BOARD_FINISHED, /* finalized and exited as recorded; status.ending has the exit status */
    BOARD_PARKED,   /* made every recorded call, and was killed here; release makes it exit */
    BOARD_FAILED,   /* about to die as status.ending says; release lets it */
    BOARD_DIVERGED, /* left the record; `message` says how, and release makes it exit with 125 */
} BoardState;

/* Why a rank has stopped for its debugger. */
typedef enum {
    STOP_REQUESTED,
    STOP_PARKED,
    STOP_FAILED,
    STOP_DIVERGED,
    STOP_OPENED /* an extract */
} StopReason;

/* Reasons why a replay that kept to the record may still differ. Each has drawn a remark. */
enum {
    CAVEAT_UNREPRODUCED = 1 << 0, /* it made a call that is not reproduced */
    CAVEAT_UNRESOLVED = 1 << 1,   /* a receive's match was missing from the record */
    CAVEAT_CLOCKS = 1 << 2,       /* it read clocks more or less often */
    CAVEAT_REDUCTION = 1 << 3,    /* a floating-point reduction gave other bits */
    CAVEAT_THREADS = 1 << 4,      /* under MPI_THREAD_SERIALIZED, another thread made a call */
};

typedef struct {
    _Atomic uint32_t state;
    _Atomic uint32_t release; /* the supervisor's */
    uint32_t is_abandoned;    /* the supervisor's: another rank fails short of MPI_Finalize */
    int32_t pid;
    _Atomic uint32_t caveats;
    _Atomic uint32_t remarked; /* in rank 0's slot: the caveats that one rank has voiced for all */
    char host[72];

    /* Progress: any of these, or status.calls, changing means that the rank is getting on. */
    uint64_t events;             /* events of STREAM_CALLS that it is done with */
    uint64_t receives, payloads; /* how many of each were checked */
    uint32_t exhausted;          /* 1 once it has begun its last recorded call */

    /* Rises steadily while the rank waits in MPI and nothing arrives, and at no other time: not
     * while it computes, does I/O or is stopped. Inside a collective that takes a hook into the MPI
     * library's progress loop, and even then a long transfer may look idle. */
    uint32_t idle_is_exact; /* 0 inside a collective */
    uint32_t has_hook;
    _Atomic uint64_t idle;

    /* While a thread waits for its turn: whose turn it is. */
    uint32_t awaits_turn;
    int32_t turn_tid; /* that thread's id in the kernel, or 0 if it has not started */
    uint64_t turn_thread;

    /* For a debugger to set: the rank stops before call `stop_call`, and after the call in which it
     * is done with `stop_events` events. 0 is never. */
    uint64_t stop_call, stop_events;

    /* A rank that waits for a debugger gives the address of a function. It calls that at each stop
     * once the supervisor has set `has_breakpoint`, and otherwise raises SIGTRAP. */
    uint64_t stop_address;
    uint32_t has_breakpoint, stop_reason;

    /* For BOARD_DIVERGED: the lines that follow "rank R left the record at call N, in PLACE", each
     * indented by two spaces. status.ending.backtrace has the place. */
    char message[2048];

    /* Set before CAVEAT_CLOCKS, for the supervisor to print. Open MPI 5's launcher would move the
     * unfinished line of a rank's standard output to the front of a remark from the rank itself. */
    char clock_remark[256];

    RankStatus status; /* of the replay; a waiting thread's first need is the one it is stuck on */
} BoardSlot;

#endif
