/* Runs mpirr's own work on a stack of its own.
 *
 * A program may call in from a coroutine or a signal handler that has a few KiB to spare. Work that
 * needs more, such as handling paths, must not be what overflows it.
 */
#ifndef LIBSHIM_CORE_STACK_H
#define LIBSHIM_CORE_STACK_H

/* Safe in a signal handler. `work` should return, and should not block for long: garbage collectors
 * expect to find a thread on its own stack. */
void shim_stack_run(void (*work)(void *), void *argument);

#endif
