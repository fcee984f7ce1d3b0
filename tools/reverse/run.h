/* Runs one process forward until something of interest happens.
 *
 * A run takes at least one instruction, so a breakpoint where it begins is not hit. An instruction
 * with a rep prefix counts as one, since a moment in its middle could not be found again.
 */
#ifndef TOOLS_REVERSE_RUN_H
#define TOOLS_REVERSE_RUN_H

#include "tools/reverse/goal.h"
#include "tools/reverse/points.h"

/* Each member that is not 0 is a reason to halt. So is Ctrl-C. */
typedef struct {
    Points *points;
    pid_t only;      /* the points count for this thread alone */
    uint64_t skips;  /* so many hits are passed first */
    uint64_t traps;  /* it has been stopped by points this often, hit or not */
    Goal *goal;      /* a copy must have one, unless it is diverted */
    uint64_t steps;  /* it is stepped, so many times */
    uint64_t events; /* it has had so many in all */
    uint64_t pc;
    pid_t entering; /* this thread begins to run */
    pid_t leaving;  /* this thread ceases to, which counts as a hit */
    double seconds; /* of processor time, to within a tick */
    uint64_t alarm; /* nanoseconds without a stop, as exactly as the kernel can */
} Run;

typedef struct {
    Trap trap; /* from TRAP_FAULT on, it is the reason for the halt */
    siginfo_t signal;
    const Point *breakpoint; /* at the next instruction */
    const Point *watchpoint; /* set off by the last one */
    bool has_left;           /* as `leaving` asked */
    bool has_arrived;        /* at the goal; a breakpoint there is not counted as a hit */
    bool is_empty;           /* it was there already */
    bool is_due;             /* `seconds`, `alarm`, `traps` or Ctrl-C */
    bool has_paused;         /* it was due just after a `pause`, as in a spin lock */
    uint64_t hits, traps, steps;
    double seconds;
} Halt;

Halt reverse_run(Process *process, const Run *run);

#endif
