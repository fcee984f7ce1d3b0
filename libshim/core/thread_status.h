/* Keeps this rank's thread table (libformat/thread_table.h), from which hangs are found and told.
 *
 * A thread takes an entry as it starts, or when it first needs one, and writes only to its own.
 * Until the side opens the table, entries are in private memory. A thread that can have none, for
 * it is MPI's or the disk is full, writes where nobody looks.
 *
 * A backtrace at every wait would cost too much. So threads are *located* only once the rank is
 * killed or stuck: each is sent a signal, and takes its own backtrace in the handler.
 */
#ifndef LIBSHIM_CORE_THREAD_STATUS_H
#define LIBSHIM_CORE_THREAD_STATUS_H

#include "libshim/core/thread.h"

/* Moves the table into the file `path`, which it takes over. The file is made for the first entry,
 * and *has_file is set then, unless that is NULL. */
void shim_thread_status_open(char *path, uint32_t *has_file);

/* Removes the file. */
void shim_thread_status_close(void);

ThreadStatus *shim_thread_status_take(void);

static inline ThreadStatus *shim_thread_status(void)
{
    return LIKELY(shim_thread.status) ? shim_thread.status : shim_thread_status_take();
}

/* This thread is no longer where it was located. */
static inline void shim_thread_status_move(void)
{
    if (shim_thread.status)
        shim_thread.status->is_located = false;
}

/* At the start of a counted call: chooses what shim_activity gives. */
static inline void shim_thread_status_enter_call(void)
{
    Activity *ranks = &shim.status->activity;
    if (!shim.threaded)
        ranks->thread = shim_thread.name;
    else if (!shim_thread.activity && ranks->thread != shim_thread.name)
        shim_thread.activity = &shim_thread_status()->activity;
    shim_thread_status_move();
}

/* Around what may block outside MPI. */
static inline void shim_wait_begin(WaitKind kind, const void *object, bool is_timed)
{
    ThreadStatus *own = shim_thread_status();
    own->is_located = false;
    own->has_holder = false;
    own->waits++;
    own->object = (Word)object;
    own->is_timed = is_timed;
    own->wait = (uint8_t)kind;
}

static inline void shim_wait_name_holder(uint64_t name)
{
    shim_thread_status()->holder = name;
    shim_thread_status()->has_holder = true;
}

static inline void shim_wait_end(void)
{
    shim_thread_status()->wait = WAIT_NONE;
    shim_thread_status_move();
}

/* Says who keeps this thread waiting, in a signal handler. False if that is not known. */
typedef bool (*HolderFinder)(const ThreadStatus *own, uint64_t *name);
void shim_thread_status_find_holders_with(HolderFinder finder);

/* Locates the threads that wait, in MPI or for each other, and does not wait for them to answer.
 * The others are left alone, since a signal can cut a system call short. `signal_frame` is as for
 * shim_backtrace_take. Both functions are safe in a signal handler. */
void shim_threads_locate_waiting(const void *signal_frame);

/* For a rank that is about to die: locates every thread, and stops the others for good. */
void shim_threads_locate_and_stop(const void *signal_frame);

#endif
