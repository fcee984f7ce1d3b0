/* How a run ended.
 *
 * When one rank of an MPI job fails, the launcher kills the rest, and its exit status says little
 * about which rank began it. When a job hangs, nothing says who waits for whom. Each rank's record
 * does hold its last status: the call that each thread was in, what that call waited for, and the
 * signal or exit that ended it. This folder puts those together, from the record alone and without
 * running anything.
 *
 * summary.h reads a RunSummary and prints it; cycle.h finds the cycle of a deadlock, and
 * collectives.h the collectives that do not match. A summary takes a few hundred bytes for each
 * rank.
 */
#ifndef TOOLS_OUTCOME_OUTCOME_H
#define TOOLS_OUTCOME_OUTCOME_H

#include "libformat/history.h"
#include "libformat/record.h"

typedef enum {
    OUTCOME_FINISHED, /* every rank finalized and exited with 0 */
    OUTCOME_FAILED,   /* `first_failed` ended the job */
    OUTCOME_HUNG,     /* the hang timeout ended it, or it was killed in a deadlock */
    OUTCOME_KILLED,   /* it was ended from outside */
    OUTCOME_RUNNING,
    OUTCOME_UNKNOWN, /* the record is damaged, or the recording stopped */
} Outcome;

/* A Need, with its communicator looked up. */
typedef struct {
    Need need;
    int32_t world_peer;
    const HistoryComm *comm;
    const int *absent; /* for a collective: the members that have not begun it, in rising order */
    size_t absent_count;
} NeedSummary;

typedef struct {
    uint64_t thread;
    uint16_t call;
    ActivityState state;
    bool needs_any;
    NeedSummary *needs;
    size_t need_count;
    WaitKind wait; /* these six as in a ThreadStatus; the holder of a join is the thread joined */
    uint32_t waits;
    bool is_timed, has_holder;
    uint64_t object, holder;
    char *place; /* where in the program it is, or NULL */
} ThreadSummary;

/* Whether it waits outside MPI, and only another thread of its rank can end that. */
static inline bool tool_thread_is_blocked(const ThreadSummary *thread)
{
    return thread->wait != WAIT_NONE && !thread->is_timed;
}

typedef struct {
    int rank;
    size_t index; /* in that rank's `threads` */
} ThreadRef;

typedef struct {
    bool readable;
    bool unsealed; /* it still has a tail */
    Damage damage;
    char *problem; /* or NULL */
    char *host;
    long long pid;
    Meta unpatched;    /* its keys "unpatched" */
    Meta pvars;        /* its keys "pvar" */
    Map comms;         /* its HistoryComms by the hash of their names, if a wait needs explaining */
    uint64_t bytes;    /* of its file */
    uint64_t progress; /* see format_status_progress */
    uint64_t calls, polls, events, receives, wildcards, sends, clock_reads, unresolved;
    uint64_t steps, logged_steps; /* of its threads */
    uint32_t stopped_errno;
    bool finalized;
    bool failed; /* see format_status_failed */
    bool raised; /* it had an uncaught Python exception, whatever its ending */
    EndingKind ending;
    int32_t code;
    uint64_t time;
    ThreadSummary *threads; /* none for a rank that finished */
    size_t thread_count;
    bool any_thread_calls; /* its thread level lets any thread call MPI */
    char *place;           /* where in the program it ended, or NULL */
} RankSummary;

/* The rank's only thread that has called MPI, or NULL. */
static inline const ThreadSummary *tool_rank_sole_caller(const RankSummary *rank)
{
    const ThreadSummary *found = NULL;
    for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++) {
        if (it->state != ACTIVITY_UNUSED && found)
            return NULL;
        found = it->state != ACTIVITY_UNUSED ? it : found;
    }
    return found;
}

enum { MOST_MISMATCHES = 4 };

typedef struct {
    const Record *record;
    bool is_replayed; /* it shows how far a replay has got */
    Outcome outcome;
    int status;          /* the job's exit status: as recorded, or else inferred */
    int first_failed;    /* or -1; with OUTCOME_KILLED, the rank that died before the rest */
    RankStatus *failure; /* that rank's, or NULL */
    RankSummary *ranks;
    bool may_be_torn; /* its ranks just stop, and not necessarily at one moment; see fit.h */
    int damaged;      /* the number of ranks whose record is */
    int *cycle;       /* ranks that each wait for the next, and the last for the first */
    size_t cycle_length;
    ThreadRef *thread_cycle; /* the same by threads, if a wait outside MPI is part of it */
    size_t thread_cycle_length;
    char *mismatches[MOST_MISMATCHES]; /* collectives that the members did not all make, in words */
    size_t mismatch_count;
    uint32_t *warnings; /* by CallId: how many ranks made that call, which is not reproduced */
    Map absences;       /* owns the lists of absent members */
} RunSummary;

#endif
