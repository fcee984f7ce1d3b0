/* How a run ended, worked out from its record alone: who failed first, where every other rank
 * was, and who waits for whom. It keeps a few hundred bytes for each rank. */
#ifndef TOOLS_OUTCOME_SUMMARY_H
#define TOOLS_OUTCOME_SUMMARY_H

#include "libformat/history.h"
#include "tools/util/json.h"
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
} ThreadSummary;

typedef struct {
    bool readable;
    bool unsealed; /* it still has a tail */
    Damage damage;
    char *problem; /* or NULL */
    char *host;
    long long pid;
    Meta pvars;        /* its keys "pvar" */
    Map comms;         /* its HistoryComms by the hash of their names, if a wait needs explaining */
    uint64_t bytes;    /* of its file */
    uint64_t progress; /* see format_status_progress */
    uint64_t calls, polls, events, receives, wildcards, sends, clock_reads, unresolved;
    uint32_t stopped_errno;
    bool finalized;
    bool failed; /* see format_status_failed */
    EndingKind ending;
    int32_t code;
    uint64_t time;
    ThreadSummary *threads; /* none for a rank that finished */
    size_t thread_count;
    char *place; /* where in the program it ended, or NULL */
} RankSummary;

typedef struct {
    const Record *record;
    Outcome outcome;
    int status;          /* the job's exit status: as recorded, or else inferred */
    int first_failed;    /* or -1; with OUTCOME_KILLED, the rank that died before the rest */
    RankStatus *failure; /* that rank's, or NULL */
    RankSummary *ranks;
    int damaged; /* the number of ranks whose record is */
    int *cycle;  /* ranks that each wait for the next, and the last for the first */
    size_t cycle_length;
    uint32_t *warnings; /* by CallId: how many ranks made that call, which is not reproduced */
    Map absences;       /* owns the lists of absent members */
} RunSummary;

/* Reads every event of every rank. `record` must outlive the summary. */
void tool_summary_read(RunSummary *summary, const Record *record);

/* The same from the ranks' statuses, reading events only where a wait needs explaining. The
 * counts from `events` on, and the warnings, may be left 0. */
void tool_summary_skim(RunSummary *summary, const Record *record);

/* The summary of a replay so far: `where` gives each rank's status, and the events it is past. */
typedef const RankStatus *RankLocator(void *context, int rank, uint64_t *events);
void tool_summary_read_at(RunSummary *summary, const Record *record, RankLocator *where,
                          void *context);

void tool_summary_free(RunSummary *summary);

/* Whether some rank ran on another host than the recorded command did. */
bool tool_summary_was_remote(const RunSummary *summary);

/* "finished", "failed", "hung", "killed", "running" or "unknown" */
const char *tool_summary_outcome_name(Outcome outcome);

/* One line, such as "rank 2 crashed with SIGSEGV (Segmentation fault) after call 18, in f (a.c:8)".
 * The caller frees it. */
char *tool_summary_headline(const RunSummary *summary);

/* Such as "called MPI_Abort with code 3". The caller frees it. */
char *tool_summary_ending(const RankStatus *status);

/* The headline, the backtrace, and then tool_summary_print_ranks. */
void tool_summary_print(FILE *out, const RunSummary *summary);

/* Where each rank is, with like ranks grouped, and the cycle. Each line is indented. */
void tool_summary_print_ranks(FILE *out, const RunSummary *summary);

/* Lines that name the damaged files, each beginning with `prefix`. Missing ranks share one. */
void tool_summary_print_damage(FILE *out, const RunSummary *summary, const char *prefix);

/* An object with the keys outcome, summary, exit_status, first_failed, failure, cycle and ranks. */
json_t *tool_summary_json(const RunSummary *summary);

#endif
