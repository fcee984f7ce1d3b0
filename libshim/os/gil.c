#include "libshim/os/gil.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "libbase/kernel.h"
#include "libbase/now.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/modules.h"
#include "libshim/os/python_parking.h"
#include "libshim/os/sync.h"

/* Nanoseconds: of the holder's processor time, and of real time for a holder that sleeps. */
static const int64_t LONGEST_RUN = 20000000, LONGEST_HOLD = BILLION, NAP = 10000000;

#define WEAK __attribute__((weak, visibility("default")))
extern int PyGILState_Check(void) WEAK;
extern void *PyEval_SaveThread(void) WEAK;

typedef enum {
    REQUEST_NONE,
    REQUEST_WANTED,     /* a waiter has timed out */
    REQUEST_INVITED,    /* the holder waits for it */
    REQUEST_SET,        /* at a place that a replay can find */
    REQUEST_SET_ANYHOW, /* at any bytecode */
} Request;

pthread_mutex_t *_Atomic shim_gil_mutex;

/* Under the GIL's mutex, but that the holder glances at `request`. */
static struct {
    _Atomic Request request;
    pthread_cond_t is_set;
    uint64_t takes;
    clockid_t holders_clock;
    int64_t wanted_at, holders_time;
} gil;

static _Thread_local struct {
    enum { GIL_AWAY, GIL_WAITING, GIL_TAKEN, GIL_HELD } state;
    SyncStep step;
    bool is_dictated;
    const void *latest_mutex;
} own;

static GilParts *parts(void)
{
    return shim_pointer((Word)shim_gil_mutex - offsetof(GilParts, mutex));
}

static void note_take(void)
{
    gil.takes++;
    gil.request = REQUEST_NONE;
    pthread_getcpuclockid(pthread_self(), &gil.holders_clock);
}

static void invite_request(bool is_dictated)
{
    SyncStep step = {.kind = SYNC_GIL_YIELD, .caller = own.step.caller, .other = SYNC_NOBODY};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    shim_sync_block(&step);
    HOOK_REAL(pthread_mutex_lock)(shim_gil_mutex);
    if (gil.request < REQUEST_SET)
        gil.request = REQUEST_INVITED;
    HOOK_REAL(pthread_cond_broadcast)(&parts()->cond);
    while (gil.request == REQUEST_INVITED) {
        struct timespec deadline = base_timespec(base_kernel_now(CLOCK_REALTIME) + NAP);
        if (HOOK_REAL(pthread_cond_timedwait)(&gil.is_set, shim_gil_mutex, &deadline) == 0)
            continue;
        shim_sync_idle(&step);
        if (gil.request == REQUEST_INVITED && !(is_dictated && shim_sync_is_replayed()))
            gil.request = REQUEST_NONE;
    }
    HOOK_REAL(pthread_mutex_unlock)(shim_gil_mutex);
    shim_sync_unblock();
    pthread_setcancelstate(cancel_state, NULL);
}

/* A recording logs the yield when it drops the GIL, which is after the last step of that bytecode.
 */
void shim_gil_offer(void)
{
    if (own.state != GIL_HELD)
        return;
    if (shim_sync_peek(SYNC_GIL_YIELD, NULL)) {
        shim_sync_value(SYNC_GIL_YIELD, true, own.step.caller);
        invite_request(true);
    } else if (gil.request == REQUEST_WANTED && !shim_sync_is_replayed()) {
        invite_request(false);
    }
}

/* Another thread may be waiting for the post or the signal itself, which is yet to come. */
static void after_step(SyncStep *step)
{
    if (step->kind != SYNC_POST && step->kind != SYNC_SIGNAL && step->kind != SYNC_GIL_YIELD &&
        step->series == SERIES_MAIN)
        shim_gil_offer();
}

void shim_gil_note_place(const void *caller)
{
    if (own.state == GIL_HELD && shim_sync_is_on())
        shim_sync_value(SYNC_GIL, 0, caller);
}

/* The first thread is started by one that has taken the GIL unobserved. */
static void begin_thread(void)
{
    if (shim_thread.name == 0 && PyGILState_Check()) {
        own.state = GIL_HELD;
        note_take();
    }
}

Word shim_on_mutex_init(Hook *hook)
{
    static SyncObserver observer = {.after = after_step, .thread_begin = begin_thread};
    if (LIKELY(!PyGILState_Check))
        return shim_hook_forward(hook);
    Word first = hook->args[0] - (offsetof(GilParts, switch_mutex) - offsetof(GilParts, mutex));
    if (first == (Word)own.latest_mutex && (!shim_gil_mutex || first == (Word)shim_gil_mutex) &&
        shim_module_is_same(hook->caller, (const void *)PyGILState_Check)) {
        own.state = GIL_AWAY;
        if (!atomic_exchange(&shim_gil_mutex, shim_pointer(first)))
            shim_sync_observe(&observer);
    }
    own.latest_mutex = shim_pointer(hook->args[0]);
    return shim_hook_forward(hook);
}

/* An extension that computes and then lets go of the GIL has never seen the request. */
static bool lets_go_by_itself(void)
{
    void *frames[12];
    int count = shim_backtrace_addresses(frames, COUNT_OF(frames));
    for (int i = 0; i < count; i++) {
        Dl_info about;
        if (dladdr(frames[i], &about) && about.dli_saddr == (void *)PyEval_SaveThread)
            return true;
    }
    return false;
}

static void drop(const void *caller)
{
    own.state = GIL_AWAY;
    shim_thread.in_step = true;
    shim_python_note_drop();
    bool yields =
        !shim_sync_is_replayed() &&
        (gil.request == REQUEST_SET || (gil.request == REQUEST_SET_ANYHOW && !lets_go_by_itself()));
    shim_thread.in_step = false;
    if (yields)
        shim_sync_value(SYNC_GIL_YIELD, true, caller);
}

/* take_gil locks the mutex, waits for the flag, locks the other mutex to set it, and unlocks.
 * drop_gil begins with the same lock. */
Word shim_gil_lock(Hook *hook)
{
    if (!shim_sync_is_on())
        return shim_hook_forward(hook);
    if (hook->args[0] != (Word)shim_gil_mutex) {
        if (own.state == GIL_WAITING)
            own.state = GIL_TAKEN;
        return shim_hook_forward(hook);
    }
    if (own.state == GIL_HELD) {
        Word result = shim_hook_forward(hook);
        drop(hook->caller);
        return result;
    }
    shim_python_stop_lingering();
    own.step = (SyncStep){
        .kind = SYNC_GIL, .mode = SYNC_EXCLUSIVE, .object = parts(), .caller = hook->caller};
    own.is_dictated = shim_sync_begin(&own.step);
    own.state = GIL_WAITING;
    shim_sync_block(&own.step);
    return shim_hook_forward(hook);
}

/* Only the GIL's mutex comes here. A daemon thread leaves without the GIL once Python is ending. */
Word shim_on_mutex_unlock(Hook *hook)
{
    if (own.state != GIL_TAKEN && own.state != GIL_WAITING)
        return shim_hook_forward(hook);
    bool has_taken = own.state == GIL_TAKEN;
    if (has_taken)
        note_take();
    else
        gil.request = REQUEST_NONE;
    Word result = shim_hook_forward(hook);
    own.state = has_taken ? GIL_HELD : GIL_AWAY;
    if (has_taken)
        shim_python_await_lingerer();
    shim_sync_unblock();
    if (has_taken)
        shim_sync_end(&own.step);
    return result;
}

static bool is_overdue(void)
{
    return base_kernel_now(gil.holders_clock) - gil.holders_time > LONGEST_RUN ||
           base_kernel_now(CLOCK_MONOTONIC) - gil.wanted_at > LONGEST_HOLD;
}

/* Python sets the request if it is told of a timeout, before it lets go of the mutex again. */
Word shim_gil_wait(Hook *hook)
{
    if (hook->id == HOOK_pthread_cond_wait)
        return shim_hook_forward(hook);
    if (own.state != GIL_WAITING)
        return shim_on_timed_wait(hook);
    if (gil.request == REQUEST_INVITED || (gil.request == REQUEST_WANTED && is_overdue())) {
        gil.request = gil.request == REQUEST_INVITED ? REQUEST_SET : REQUEST_SET_ANYHOW;
        HOOK_REAL(pthread_cond_signal)(&gil.is_set);
        return ETIMEDOUT;
    }
    uint64_t takes = gil.takes;
    int error = (int)shim_on_timed_wait(hook);
    if (error != ETIMEDOUT)
        return (Word)error;
    if (takes == gil.takes && gil.request == REQUEST_NONE &&
        !(own.is_dictated && shim_sync_is_replayed())) {
        gil.wanted_at = base_kernel_now(CLOCK_MONOTONIC);
        gil.holders_time = base_kernel_now(gil.holders_clock);
        gil.request = REQUEST_WANTED;
    }
    return 0;
}
