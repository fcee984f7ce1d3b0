/* Runs a replay and supervises it through the board (libcontrol/board.h).
 *
 * Invariant: a replay ends with a verdict. It is called faithful only if every rank was seen to
 * reach its recorded end, and called stalled only if every rank was seen to wait.
 */
#ifndef TOOLS_SUPERVISE_REPLAY_H
#define TOOLS_SUPERVISE_REPLAY_H

#include "libcontrol/board.h"
#include "tools/launch/job.h"
#include "tools/outcome/summary.h"

typedef struct {
    const Record *record;
    bool partial; /* replay the usable part of a damaged record, instead of refusing it */
    bool no_env;  /* do not set the recorded variables */
    /* For a debugger: polling gives the verdict, but releases no rank and leaves the job running
     * until tool_replay_finish. */
    bool hold;
    /* How to run it. A zeroed command or input is the recorded one, and so is the directory if
     * the command is; the preload is filled in; `variables` are added to the replay's own and
     * override them. */
    JobSpec job;
} ReplaySpec;

/* Rows of Option (tools/util/cli.h) for a ReplaySpec. */
/* clang-format off */
#define TOOL_REPLAY_OPTIONS(spec)                                                                  \
    {"partial", .help = "replay the usable part of a damaged record", .flag = &(spec).partial},    \
    {"directory", 'C', "DIR", "run in DIR instead of the recorded folder",                         \
     .text = &(spec).job.directory},                                                               \
    {"no-env", .help = "do not set the recorded MPI variables", .flag = &(spec).no_env}
/* clang-format on */

typedef enum {
    VERDICT_NONE,     /* it is still going */
    VERDICT_FINISHED, /* faithful: every rank finished */
    VERDICT_FAILED,   /* faithful: `rank` failed as it did in the record */
    VERDICT_HUNG,     /* faithful: it reached the recorded hang */
    VERDICT_CUT,      /* faithful to the end of a record whose job was killed, or that is partial */
    VERDICT_DIVERGED, /* `rank` left the record, or ended in another way */
    VERDICT_STALLED,
    VERDICT_INTERRUPTED, /* by a signal, or by an early tool_replay_finish */
    VERDICT_ERROR,       /* it could not be run */
} VerdictKind;

typedef struct {
    VerdictKind kind;
    int status; /* what `mpirr replay` exits with */
    int rank;   /* or -1 */
    uint64_t calls, receives, payloads;
    uint32_t caveats; /* CAVEAT_ bits of all ranks */
    char *report; /* what to tell the user, without "mpirr: "; never NULL; the caller frees it */
} Verdict;

static inline bool tool_verdict_is_faithful(const Verdict *verdict)
{
    return verdict->kind >= VERDICT_FINISHED && verdict->kind <= VERDICT_CUT;
}

/* Writes the report to standard error as a remark, unless it is empty. */
void tool_verdict_print(const Verdict *verdict);

typedef struct Replay Replay;

/* Checks the record and starts the job. NULL, after a remark, on an error. */
Replay *tool_replay_start(const ReplaySpec *spec);

/* Waits for a moment, and returns VERDICT_NONE while there is no verdict. Unless it holds the
 * job, it also ends the job before giving one. */
VerdictKind tool_replay_poll(Replay *replay);

/* One slot per rank, and the summary of the recorded run. They last until tool_replay_finish. */
BoardSlot *tool_replay_board(Replay *replay);
const RunSummary *tool_replay_summary(const Replay *replay);

/* The verdict so far, which stays the replay's own. */
const Verdict *tool_replay_verdict(const Replay *replay);

/* Stops whatever still runs, and frees `replay`. */
Verdict tool_replay_finish(Replay *replay);

/* All three steps. */
Verdict tool_replay_run(const ReplaySpec *spec);

/* The recorded folder, or NULL, after a remark, if it cannot be entered. */
const char *tool_replay_enterable(const char *directory);

#endif
