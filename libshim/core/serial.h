/* Where the rest of the shim meets `mpirr record --serial`, which libshim/serial defines. In any
 * other run no thread has the baton, and each of these is a test or two. */
#ifndef LIBSHIM_CORE_SERIAL_H
#define LIBSHIM_CORE_SERIAL_H

#include "libshim/core/thread.h"

void shim_serial_let_go(bool is_long);

/* Not while the thread holds a lock that another could come to wait for with the baton. */
static inline bool shim_serial_may_switch(void)
{
    return !shim_thread.in_handler && !shim_thread.in_clock && !shim_thread.in_step &&
           !shim_thread.locked_streams;
}

/* Before a call that may block; a thread must make the same ones in every run. `is_long` says that
 * it probably will. Returns whether the thread has let go of the baton, and must take it again. */
static inline bool shim_serial_leave(bool is_long)
{
    if (LIKELY(!shim_thread.has_baton) || !shim_serial_may_switch())
        return false;
    shim_serial_let_go(is_long);
    return true;
}

/* Before the program's code runs. Does nothing if the thread has the baton or the run has none. */
void shim_serial_take(void);

/* Around the program's code, when a runtime calls it. */
static inline bool shim_serial_enter(void)
{
    if (LIKELY(!shim.is_serial) || shim_thread.has_baton)
        return false;
    shim_serial_take();
    return true;
}

/* Threads are about to be used. Finds out whether the run is serial, unless that is known. */
void shim_serial_decide(void);

/* The code at `caller` is about to start a thread. Returns whether that one is going to begin in
 * the program's code. If so and it cannot be started after all, it must be forgotten. */
bool shim_serial_expect_thread(const void *caller);
void shim_serial_forget_thread(void);
void shim_serial_begin_thread(bool is_programs);

/* A module may have been loaded. */
void shim_serial_update_modules(void);

#endif
