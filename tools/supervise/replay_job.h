/* Replays a whole job from its record: chooses the command, the folder, the variables and the
 * input, and starts a Replay (replay.h) with them. */
#ifndef TOOLS_SUPERVISE_REPLAY_JOB_H
#define TOOLS_SUPERVISE_REPLAY_JOB_H

#include "tools/supervise/replay.h"

typedef struct {
    const Record *record;
    bool partial; /* replay the usable part of a damaged record, instead of refusing it */
    bool no_env;  /* do not set the recorded variables */
    TreeChoice files;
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
    {"no-env", .help = "do not restore the recorded variables", .flag = &(spec).no_env}
/* clang-format on */

/* Checks the record and starts the job. NULL after a remark. */
Replay *tool_replay_job_start(const ReplaySpec *spec);

#endif
