#include "libshim/os/python_parking.h"

#include <semaphore.h>

#include "libbase/futex.h"
#include "libshim/core/modules.h"
#include "libshim/os/python_api.h"
#include "libshim/os/sync.h"

/* Nanoseconds. A destructor that runs as a thread ends may wait for anything. */
static const int64_t LONGEST_LINGER = 1000000000;

/* In the last word of a sem_t, which glibc does not use. */
static const Word PARKING_MARK = 0x6b72617020727269;

static struct {
    bool is_watched;
    pthread_key_t key;
    _Atomic uint32_t has_lingerer;
} parking;

static _Thread_local struct {
    bool has_given_up, lingers;
} own;

static void on_thread_end(void *unused)
{
    (void)unused;
    shim_python_stop_lingering();
}

void shim_python_watch_parking(void)
{
    parking.is_watched = pthread_key_create(&parking.key, on_thread_end) == 0;
}

static Word *mark_of(Word semaphore)
{
    return shim_pointer(semaphore + sizeof(sem_t) - sizeof(Word));
}

static bool is_interpreters(const void *code)
{
    return shim_module_is_same(code, (const void *)PyMutex_Lock);
}

/* The interpreter's other semaphores are locks, and so begin at 1. */
Word shim_on_sem_init(Hook *hook)
{
    Word result = shim_hook_forward(hook);
    if (parking.is_watched && (int)result == 0)
        *mark_of(hook->args[0]) =
            !(unsigned)hook->args[2] && is_interpreters(hook->caller) ? PARKING_MARK : 0;
    return result;
}

bool shim_python_parks_on(Word semaphore)
{
    return UNLIKELY(parking.is_watched) && *mark_of(semaphore) == PARKING_MARK;
}

Word shim_python_park(Hook *hook)
{
    shim_python_stop_lingering();
    shim_sync_block(&(SyncStep){
        .kind = SYNC_SEMAPHORE, .object = shim_pointer(hook->args[0]), .other = SYNC_NOBODY});
    Word result = shim_hook_forward(hook);
    shim_sync_unblock();
    return result;
}

/* The thread is about to leave the queue, unless it has been woken meanwhile. Passing the GIL
 * through its hands gives that a place in the order. */
void shim_python_give_up_parking(void)
{
    if (!PyGILState_GetThisThreadState())
        return;
    int state = PyGILState_Ensure();
    own.has_given_up = true;
    PyGILState_Release(state);
    own.has_given_up = false;
}

/* One of the interpreter's threads has no state left when it drops the GIL for the last time. */
void shim_python_note_drop(void)
{
    if (!parking.is_watched || shim.is_serial)
        return;
    if (own.has_given_up ||
        (!PyGILState_GetThisThreadState() && is_interpreters(shim_thread.starter))) {
        parking.has_lingerer = own.lingers = true;
        pthread_setspecific(parking.key, &parking);
    }
}

void shim_python_stop_lingering(void)
{
    if (!own.lingers)
        return;
    parking.has_lingerer = own.lingers = false;
    base_futex_wake_all(&parking.has_lingerer);
}

void shim_python_await_lingerer(void)
{
    int64_t end = parking.has_lingerer ? base_kernel_now(CLOCK_MONOTONIC) + LONGEST_LINGER : 0;
    while (parking.has_lingerer && base_kernel_now(CLOCK_MONOTONIC) < end)
        base_futex_wait_for(&parking.has_lingerer, true, LONGEST_LINGER);
    if (end)
        parking.has_lingerer = false;
}
