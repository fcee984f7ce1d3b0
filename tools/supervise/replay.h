/* What every replay goes through, whether of a whole job (replay_job.h), under a debugger, or of
 * one rank alone (tools/solo): one start, polls until there is a verdict, and one finish.
 *
 * Whatever must be set up before a replay's job and removed after it belongs in tool_replay_start
 * and tool_replay_finish. The exception is a rank alone under gdb, which gdb starts itself
 * (tools/debug/solo.h). Every replay that has started ends with a verdict.
 */
#ifndef TOOLS_SUPERVISE_REPLAY_H
#define TOOLS_SUPERVISE_REPLAY_H

#include "tools/supervise/source_board.h"
#include "tools/supervise/supervisor.h"
#include "tools/supervise/tree.h"
#include "tools/util/draft.h"

typedef struct Replay Replay;

/* What differs between kinds of replay. */
typedef struct {
    /* After each poll, until it gives a verdict. */
    Verdict (*judge)(Replay *replay, const Observation *job);
    /* Writes the report, and may make the verdict worse. The counts are filled in by then. */
    void (*explain)(const Replay *replay, Verdict *verdict);
    /* Optional. After the verdict, and before the job is stopped: lets it end by itself. */
    void (*wind_down)(Replay *replay);
    /* Optional. At the finish. */
    void (*free_context)(void *context);
} ReplayKind;

typedef struct {
    const ReplayKind *kind;
    void *context;              /* the kind's own */
    const RunSummary *recorded; /* NULL for a rank alone */
    const RankFile *extract;    /* NULL for a job */
    int spare_slots;            /* on the board, for the jobs that come before */
    const char *record;         /* its folder, or the extract */
    TreeChoice files;           /* unless the job has been given a tree */
    bool is_recorded_command;
    bool takes_agents; /* the command may start ranks on other hosts */
    bool spans_hosts;  /* it is likely to, so its tree goes in the record's folder */
    bool hold;         /* the job is left running after the verdict, until the finish */
    bool kill_at_once; /* to stop the job, SIGTERM is not tried first */
} ReplayPlan;

struct Replay {
    ReplayPlan plan;
    BoardSource source;
    const Tree *tree; /* or NULL */
    Tree *own_tree;
    char *home;    /* the folder that it runs in, or NULL */
    Draft scratch; /* holds the board if there is no tree; otherwise zeroed */
    Supervisor supervisor;
    Verdict verdict; /* so far */
};

/* NULL after a remark; the plan's context then stays the caller's. */
Replay *tool_replay_start(const ReplayPlan *plan, const JobSpec *job);

/* Waits for a moment, and returns VERDICT_NONE while there is no verdict. Unless it holds the
 * job, it also ends the job before giving one. */
VerdictKind tool_replay_poll(Replay *replay);

/* The calls that all ranks had made by the last poll. */
uint64_t tool_replay_calls(const Replay *replay);

/* Stops whatever still runs, and frees `replay`. */
Verdict tool_replay_finish(Replay *replay);

/* Polls until there is a verdict, and finishes. For NULL, VERDICT_ERROR with an empty report. */
Verdict tool_replay_complete(Replay *replay);

/* The recorded folder, or NULL, after a remark, if it cannot be entered. */
const char *tool_replay_enterable(const char *directory);

#endif
