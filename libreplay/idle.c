#include "libreplay/idle.h"

#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "libbase/now.h"
#include "libreplay/log.h"
#include "libshim/core/bind.h"
#include "libshim/core/thread_status.h"

/* With a core for each rank, a message that is on its way comes sooner than a yield returns. */
enum { SPINS = 128, YIELDS = 20000, NAP_NANOSECONDS = 100000 };

/* With fewer, the ranks that have waited long must get out of the way of those that are talking. */
enum { CROWDED_YIELDS = 64 };

enum { ROUNDS_PER_WATCH = 32 };

static const uint64_t FIRST_LOOK = 1000000000; /* nanoseconds */

/* Fruitless rounds of the library's own progress loop, plus 1; or 0 outside a blocking call. */
static _Thread_local uint64_t library_tries;

/* A stall's report shows where each thread is. The rank cannot know of the verdict, so it looks
 * whenever it has stood still for a while, at ever longer intervals. */
static void watch(void)
{
    const BoardSlot *slot = replayer.slot;
    uint64_t progress = slot->events + slot->status.calls;
    uint64_t now = base_now(CLOCK_MONOTONIC);
    if (atomic_exchange(&replayer.idle.progress, progress) != progress) {
        replayer.idle.since = now;
        replayer.idle.next_look = now + FIRST_LOOK;
    } else if (now >= replayer.idle.next_look && !replayer.is_debugged) {
        replayer.idle.next_look = now + (now - replayer.idle.since);
        shim_threads_locate_waiting(NULL);
    }
}

static void count_idle(void)
{
    _Atomic uint64_t *idle = &replayer.slot->idle;
    uint64_t count = atomic_load_explicit(idle, memory_order_relaxed) + 1;
    atomic_store_explicit(idle, count, memory_order_relaxed);
    if (count % ROUNDS_PER_WATCH == 0)
        watch();
}

static void rest(uint64_t tries)
{
    count_idle();
    if (tries > replayer.idle.yields_before_naps)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    else
        sched_yield();
}

void replay_idle(uint64_t tries)
{
    if (tries <= replayer.idle.spins && !(shim.threaded && shim.has_threads))
        return;
    replayer.slot->idle_is_exact = true;
    shim_unlock();
    rest(tries);
    shim_lock();
}

/* The hooks cannot see all of a library's transports: a long collective may look idle, and must
 * not be slowed by naps. */
void replay_idle_enter_library(void)
{
    replayer.slot->idle_is_exact = false;
    library_tries = 1;
}

void replay_idle_leave_library(void)
{
    library_tries = 0;
}

static int on_progress(void)
{
    if (!library_tries)
        return 0;
    replayer.slot->has_hook = true;
    if (replayer.idle.library_yields)
        count_idle();
    else if (library_tries++ > replayer.idle.spins)
        rest(1);
    return 0;
}

void replay_idle_open(int ranks)
{
    bool is_crowded = ranks > sysconf(_SC_NPROCESSORS_ONLN);
    replayer.idle.spins = is_crowded ? 0 : SPINS;
    replayer.idle.yields_before_naps = is_crowded ? CROWDED_YIELDS : YIELDS;

    /* With more ranks than cores, Open MPI yields by itself. */
    int (*add_callback)(int (*)(void)) = shim_bind_symbol("opal_progress_register");
    const bool *yields = shim_bind_symbol("opal_progress_yield_when_idle");
    replayer.idle.library_yields = yields && *yields;
    if (add_callback)
        add_callback(on_progress);
}

/* MPICH never yields. Built on UCX, it calls this on each round. */
EXPORTED unsigned ucp_worker_progress(void *worker);
unsigned ucp_worker_progress(void *worker)
{
    if (UNLIKELY(!replayer.idle.ucx_progress))
        replayer.idle.ucx_progress = shim_bind_find("ucp_worker_progress");
    unsigned events = replayer.idle.ucx_progress(worker);
    if (!events)
        on_progress();
    else if (library_tries)
        library_tries = 1;
    return events;
}
