/* Where among a thread's events a signal reaches the program's handler.
 *
 * A signal comes at any instruction, and no replay can find that instruction again. But it can find
 * an event: an MPI call, a read of a clock, or a call that changes a timer, a mask or a handler. So
 * a recording holds a signal until the next event, for a short while at most, and logs that place.
 * A replay runs the handler at the same place, and drops the real signal.
 *
 * This module counts the places. os/handlers.h stands in front of the program's handlers, and each
 * side's os/signals.c decides when they run.
 */
#ifndef LIBSHIM_CORE_DELIVERY_H
#define LIBSHIM_CORE_DELIVERY_H

#include <signal.h>

#include "libformat/signal.h"
#include "libshim/core/thread.h"

/* How long a signal is held at most. */
enum { SIGNAL_HOLD_NANOSECONDS = 20000000 };

/* Where this thread is now, if that is not at an event. */
SignalPlace shim_delivery_place(void);

/* An event is about to happen. Due handlers run first. */
void shim_delivery_event(void);

/* The same where no handler may run, for a thread that has just been seen to have no signals. */
void shim_delivery_count_event(void);

/* The same around a counted MPI call, which is numbered between the first two. They are needed only
 * if shim_thread.has_signals. */
void shim_delivery_before_call(void);
void shim_delivery_in_call(void);
void shim_delivery_after_call(void);

/* Around a sleep or a wait for a signal. How many a program makes often depends on other processes,
 * so they are counted apart from events. */
void shim_delivery_begin_wait(void);
void shim_delivery_end_wait(void);

/* A handler has been left by a jump. */
void shim_delivery_jumped(void);

/* Has signal `number` sent to this thread after a while, in place of any earlier reminder. */
bool shim_delivery_remind(int number, long nanoseconds);
void shim_delivery_cancel_reminder(void);
bool shim_delivery_is_reminder(const siginfo_t *info);

/* What the thread was doing when a signal came. */
typedef enum { INTERRUPTED_CODE, INTERRUPTED_RESTARTS, INTERRUPTED_FAILS } Interrupted;
Interrupted shim_delivery_interrupted(const ucontext_t *context);

/* Each side defines the rest. */

/* Whether signals are recorded or replayed. Called as the rank and each of its threads start. */
bool shim_side_signals_open(void);

/* A signal from outside or a reminder has come to a named thread. All signals are blocked. */
void shim_side_signal_arrive(siginfo_t *info, ucontext_t *context);

/* A signal goes straight to the program's handler, though its place may differ between runs. */
void shim_side_signal_pass(int number);

/* Runs the handlers that are due by `place`. */
void shim_side_signals_reach(SignalPlace place);

/* The thread is going to stay at shim_delivery_place for a time that nobody knows. */
void shim_side_signals_stay(void);

/* Whether the wait that has begun is known to be interrupted, and so need not be made. */
bool shim_side_wait_is_interrupted(void);

#endif
