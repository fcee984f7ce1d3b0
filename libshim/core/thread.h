/* What the preloads know about each thread, and the lock that puts threads' calls in one order.
 *
 * The lock exists only under MPI_THREAD_MULTIPLE. It covers all of a side's state, and is never
 * held over a call that can block.
 */
#ifndef LIBSHIM_CORE_THREAD_H
#define LIBSHIM_CORE_THREAD_H

#include <limits.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "libformat/thread_table.h"
#include "libshim/core/state.h"

/* An error for which the program's handler has yet to run. */
typedef struct {
    bool pending;
    uint16_t call;
    int code;
    Word comm;
} Raised;

/* Open MPI adds the function's name. */
typedef void ErrorHandler(void *object, int *code, Word more, Word last);

/* An error on a window, a file or a session, whose handler has yet to run: see errhandlers.h. */
typedef struct {
    ErrorHandler *handler;
    Word object, more;
    int code;
} KeptError;

/* Each side has its own. */
typedef struct SyncThread SyncThread;

typedef struct {
    Call *call;           /* the interposed call that it is in, or NULL */
    bool is_writing_file; /* that call is one of MPI-IO's writes */
    bool has_signals;     /* one is held or recorded for it: see core/delivery.h */
    Raised raised;
    KeptError kept_error;
    uint64_t name; /* see THREAD_NAME_BITS */

    /* Stands for its latest counted call, in a way that the timing of threads cannot change: the
     * call's number, or under MPI_THREAD_MULTIPLE the number of calls that this thread has made. */
    uint64_t anchor;

    SyncThread *sync; /* NULL unless it takes steps: see os/sync.h */
    bool in_step;     /* it is in mpirr's part of one */

    bool has_baton;          /* see core/serial.h */
    uint32_t locked_streams; /* by flockfile */

    const void *starter; /* the code that started it */
    uint64_t children;
    ThreadStatus *_Atomic status; /* its entry in the thread table, or NULL: see thread_status.h */
    Activity *activity;           /* in that entry; NULL if it uses the rank's */
    bool locked;
    bool is_mpis;                 /* MPI or an allocator started it, so it has no name */
    const char *python_exception; /* its frames as text, while its raising is being noted */
    bool in_clock;                /* it is in a read of a clock or of entropy */
    bool is_known, is_named;      /* see shim_thread_is_named */

    bool in_handler;          /* it is in a signal handler of the program's */
    bool interrupts_mpi;      /* which has interrupted an MPI call at any instruction */
    bool has_been_signalled;  /* a replay has given it a recorded signal */
    bool wait_is_broken;      /* a handler has run since its latest wait began */
    bool has_dropped_signal;  /* a signal that ran no handler has interrupted that wait */
    uint64_t signals_handled; /* how many recorded signals have come in its waits */
} ShimThread;

SHARED _Thread_local ShimThread shim_thread;

/* The program's own destructors may take locks, so mpirr's put themselves off until this round. In
 * the last, a sanitizer takes down what its interceptors need. */
enum { THREAD_LAST_ROUND = PTHREAD_DESTRUCTOR_ITERATIONS - 1 };

/* For a new thread, before anything else. */
void shim_thread_begin(uint64_t name, bool is_mpis);

void shim_thread_identify(void);

/* False for MPI's threads and for those that libc starts, such as a timer's. */
static inline bool shim_thread_is_named(void)
{
    if (UNLIKELY(!shim_thread.is_known))
        shim_thread_identify();
    return shim_thread.is_named;
}

/* The lock is a futex, since libc's mutexes would lead through the hooks for the program's. */
typedef enum { LOCK_FREE, LOCK_HELD, LOCK_WANTED } LockState;

void shim_thread_await_lock(void);
void shim_thread_wake_waiter(void);

HOT void shim_thread_lock(void)
{
    uint32_t expected = LOCK_FREE;
    if (UNLIKELY(!atomic_compare_exchange_strong(&shim.lock, &expected, LOCK_HELD)))
        shim_thread_await_lock();
    shim_thread.locked = true;
}

HOT void shim_thread_unlock(void)
{
    shim_thread.locked = false;
    if (UNLIKELY(atomic_exchange(&shim.lock, LOCK_FREE) == LOCK_WANTED))
        shim_thread_wake_waiter();
}

/* Each does nothing if the thread's hold on the lock is as wanted already. */
static inline void shim_lock(void)
{
    if (UNLIKELY(shim.threaded) && !shim_thread.locked)
        shim_thread_lock();
}

static inline void shim_unlock(void)
{
    if (UNLIKELY(shim_thread.locked))
        shim_thread_unlock();
}

/* Lets other threads and processes run. */
void shim_thread_yield(void);

/* Between the polls that stand for a blocking call: the same, if any other thread could use it. */
HOT void shim_thread_give_way(void)
{
    if (UNLIKELY(shim.threaded) && (shim.has_threads || shim.lock == LOCK_WANTED))
        shim_thread_yield();
}

#endif
