/* Stands in front of the program's signal handlers, so that the side can choose when they run
 * (core/delivery.h). The program is still shown its own handler, flags and mask.
 *
 * Faults, signals that the process sends itself, and the handlers of MPI and of sanitizers are left
 * as they are.
 */
#ifndef LIBSHIM_OS_HANDLERS_H
#define LIBSHIM_OS_HANDLERS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Steps in front of this signal's handler, if that is the program's. */
bool shim_handlers_adopt(int number);

/* Turns an action that the kernel has given into the one that the program set. */
void shim_handlers_conceal(int number, struct sigaction *action);

/* Whether the handler may be a profiler's, which looks at the instruction that it interrupts. */
bool shim_handlers_is_profiler(int number);

/* Blocks every signal on this thread, and gives the mask as it was. */
void shim_handlers_block(sigset_t *before);
void shim_handlers_set_mask(const sigset_t *mask);

/* The program may have changed this thread's mask. */
void shim_handlers_note_mask(void);

/* Runs the handler as the kernel would have, on top of `mask`. Call with all signals blocked.
 * `context` is NULL at an event. False if the program has no handler. */
bool shim_handlers_run(siginfo_t *info, ucontext_t *context, const sigset_t *mask);

/* Where a handler returns to, as shim_backtrace_take wants it. Valid once a signal has come. */
const void *shim_handlers_signal_frame(void);

/* A timer's value is often an address, which differs between runs. So a record names it by the call
 * of timer_create, from 1. An unknown value has the number 0, which changes nothing. */
uint32_t shim_handlers_timer_number(const siginfo_t *info);
void shim_handlers_set_timer_value(siginfo_t *info, uint32_t number);

#endif
