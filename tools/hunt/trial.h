/* One run of a hunt, in a folder of its own: steered, recorded and judged.
 *
 * Invariant: a run is called failed only if MPI allows the execution. One that a plan may have
 * pushed outside MPI's rules is void, however it ended.
 */
#ifndef TOOLS_HUNT_TRIAL_H
#define TOOLS_HUNT_TRIAL_H

#include "tools/analysis/trace.h"
#include "tools/hunt/schedule.h"
#include "tools/hunt/threads.h"
#include "tools/supervise/tree.h"

/* What all the runs of a hunt share. */
typedef struct {
    char *const *command;
    const char *check; /* a shell command, or NULL */
    bool unbuffered, verbose;
    double hang_timeout;
    double deadline; /* on tool_seconds' clock, or 0 */
    char *dir;       /* absolute; each run's folder is made in it */

    unsigned started;
    double plain_seconds; /* how long the first run took */
    const char *activity; /* with the next two, what the progress line shows */
    uint64_t done, total;
} HuntSetup;

typedef struct {
    Schedule *plan;   /* or NULL */
    unsigned retries; /* of this plan; each waits longer for it */
    const Hold *holds;
    size_t hold_count;
    bool chaos, serial;
    uint64_t seed;
} Steering;

typedef enum {
    TRIAL_PASSED,
    TRIAL_FAILED,
    TRIAL_VOID,
    TRIAL_STOPPED, /* by a signal or the deadline */
    TRIAL_ERROR,   /* there has been a remark */
} TrialKind;

typedef struct {
    TrialKind kind;
    const char *method; /* "plain", "chaos" or "directed" */
    bool is_serial, has_threads, is_confirmed;
    ThreadNotes notes;
    bool followed; /* it made the choices of its plan */
    bool was_slow; /* see RecordingResult */
    Outcome outcome;
    bool check_failed;
    char *headline; /* of a failure */
    char *place;    /* where the first rank to fail did, or NULL */
    char *dir, *record_dir;
    Tree *tree;         /* while it runs and is judged */
    Schedule *schedule; /* or NULL */
    Trace *trace;       /* see hunt_trial_trace */
    bool traced;
} Trial;

Trial *hunt_trial_run(HuntSetup *setup, Steering steering);

/* Also removes its folder. NULL is harmless. */
void hunt_trial_free(Trial *trial);

/* Has positions, and stays the trial's own. NULL, after a remark, if there is none to be had. */
Trace *hunt_trial_trace(Trial *trial);

bool hunt_trial_fails_alike(const Trial *a, const Trial *b);

/* Replays a failure. False unless it fails again, and then there is a remark unless `is_quiet`. */
bool hunt_trial_confirm(const HuntSetup *setup, Trial *trial, bool is_quiet);

/* The holds that a run made, for the caller to free. */
Hold *hunt_trial_holds(const Trial *trial, size_t *count);

/* Prints the end of what the job and the check wrote, as a remark. */
void hunt_trial_print_output(const Trial *trial);

#endif
