/* Moves the place in a timeline as gdb asks: forward.c, backward.c and edit.c. */
#ifndef TOOLS_REVERSE_TRAVEL_H
#define TOOLS_REVERSE_TRAVEL_H

#include "tools/reverse/timeline.h"

typedef struct {
    Points *points;
    pid_t stepped; /* the thread that is to take one instruction, or 0 to continue */
    pid_t only;    /* no other is to hit a point, if this is not 0 */
    int signal;    /* to deliver first */
    uint64_t pc;   /* an address to stop at, or 0 */
} Journey;

typedef enum {
    ARRIVED_STEP,
    ARRIVED_POINT,
    ARRIVED_SIGNAL,
    ARRIVED_INTERRUPT,
    ARRIVED_BEGINNING,
    ARRIVED_END, /* the rank's next instruction ends it */
    ARRIVED_EXEC,
    ARRIVED_EXIT, /* the timeline has ended */
    ARRIVED_LOST, /* it has skipped a part of the run that does not repeat itself */
} ArrivalKind;

typedef struct {
    ArrivalKind kind;
    const Point *point;
    int signal;
} Arrival;

Arrival reverse_go_forward(Timeline *timeline, const Journey *journey);
Arrival reverse_go_backward(Timeline *timeline, const Journey *journey);

/* Goes to where the rank is at `pc` with `value` in the word at `counter`, which never falls. If
 * that lies ahead, it returns ARRIVED_STEP and does not move. */
Arrival reverse_go_back_to(Timeline *timeline, uint64_t pc, uint64_t counter, uint64_t value);

/* The process to change, in which `thread` is running unless it is 0. At the frontier that is the
 * live one. History cannot be changed, so elsewhere it is a diversion, which lasts while gdb calls
 * a function. */
Process *reverse_edit_begin(Timeline *timeline, pid_t thread);

/* Before moving. True if it is the diversion that is to run. */
bool reverse_edit_end(Timeline *timeline, bool is_forward);

#endif
