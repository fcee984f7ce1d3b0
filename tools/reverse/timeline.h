/* The rank's history as a list of checkpoints, and the place in it that gdb is shown.
 *
 *     C0 ----- C1 ----- C2  gap  C3 --- C4 ... live
 *
 * A checkpoint is a copy that never runs. To get anywhere, a copy of the checkpoint before it runs
 * forward, with the next one as its goal. Across a *gap* nothing can be run: there the live process
 * did something that the log does not hold, so the place jumps to the other side.
 *
 * Nothing that a copy shows is believed until a copy has run on from there into a state that was
 * forked from the live process. If it misses that, the run in between becomes a gap.
 *
 * The place is `at`, plus however far `runner` has got. At the *frontier*, the runner is the live
 * process. Everywhere else the live process is in the state of the last checkpoint.
 */
#ifndef TOOLS_REVERSE_TIMELINE_H
#define TOOLS_REVERSE_TIMELINE_H

#include "tools/reverse/run.h"

typedef enum {
    GAP_NONE,
    GAP_STEP,   /* a barrier, or a change of threads: it counts as an instruction */
    GAP_SIGNAL, /* the delivery of one, which does too */
    GAP_EDIT,   /* the user has changed the rank; it counts as nothing */
    GAP_LOST,   /* a part of the run that did not repeat itself */
} Gap;

typedef struct Checkpoint {
    Goal goal;
    struct Checkpoint *previous, *next;

    /* What lies between it and the next. */
    Gap gap;
    double seconds; /* roughly */
    uint64_t steps; /* exactly, or 0 if that is unknown */
    bool repeats;   /* a copy has run it, and has come to a state that is believed */

    bool is_doubted;   /* it was forked from a copy, in a run that is not yet known to repeat */
    siginfo_t signal;  /* one that came here, if si_signo is not 0 */
    bool is_barrier;   /* the next instruction is one (live.h) */
    bool is_call_site; /* gdb has sent the rank elsewhere from here, perhaps to call a function */
} Checkpoint;

typedef struct {
    Process *live; /* NULL if no rank is running */
    Checkpoint *first, *last, *at;
    uint64_t budget; /* for the checkpoints' memory, in bytes */

    Process *runner; /* or NULL */
    bool has_moved;  /* the runner has run since `at`: */
    double seconds;  /* for so long, */
    uint64_t steps;  /* and for so many steps, or 0 if that is unknown */
    bool is_told;    /* gdb knows of the signal at `at`, or that the rank ends there */

    uint64_t entry;    /* history begins when the rank gets to this address; then it is 0 */
    bool is_truncated; /* its beginning has been given up */
    double interval;   /* between the checkpoints of a run */
    double unweighed;  /* seconds run since their memory was last measured */
    uint64_t heaviest; /* the most that the live process has had */

    bool is_edited;     /* the live process has been changed since `at` */
    Process *diversion; /* a copy that holds changes which cannot be kept */
    bool diversion_ran;

    void (*say)(const char *text); /* to the user, while the rank moves */
} Timeline;

/* Takes over the process, which is at its first instruction. */
void reverse_timeline_begin(Timeline *timeline, Process *live);

/* Ends every process. */
void reverse_timeline_end(Timeline *timeline);

/* The process whose state is shown. */
Process *reverse_timeline_view(const Timeline *timeline);

void reverse_timeline_go_to(Timeline *timeline, Checkpoint *checkpoint);

/* Runs on from the place, which must not be before a gap, and at most to the next checkpoint. It
 * stays past `at` even then. */
Halt reverse_timeline_run(Timeline *timeline, Run run);

/* Makes the place a checkpoint, if it is none. The second gives up the runner for that. */
Checkpoint *reverse_timeline_cut(Timeline *timeline);
Checkpoint *reverse_timeline_freeze(Timeline *timeline);

/* Adds the live process's new state, beyond a gap. The place stays before that. */
void reverse_timeline_add_gap(Timeline *timeline, Gap gap);

/* Runs on from the place until it can be believed, and comes back. Ctrl-C cuts that short. False if
 * the run did not repeat itself. */
bool reverse_timeline_confirm(Timeline *timeline);

/* After that, or after TRAP_LOST: makes a gap of the run after `at`, with all that is in doubt
 * around it. The place is then before that gap. */
void reverse_timeline_lose(Timeline *timeline);

/* Leaves the runs on both sides joined. It must not be `at`. */
void reverse_timeline_remove(Timeline *timeline, Checkpoint *checkpoint);

/* The memory that the checkpoints take beyond the live process, `at` and the one after it. */
uint64_t reverse_timeline_weigh(const Timeline *timeline);

/* The processor time from the beginning of history. */
double reverse_timeline_seconds_to(const Timeline *timeline, const Checkpoint *checkpoint);

#endif
