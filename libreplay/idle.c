#include "libreplay/idle.h"

#include <dlfcn.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "libreplay/log.h"
#include "libshim/core/bind.h"

/* With a core for each rank, a message that is on its way comes sooner than a yield returns. */
enum { SPINS = 128, YIELDS = 20000, NAP_NANOSECONDS = 100000 };

/* With fewer, the ranks that have waited long must get out of the way of those that are talking. */
enum { CROWDED_YIELDS = 64 };

/* Fruitless rounds of the library's own progress loop, plus 1; or 0 outside a blocking call. */
static _Thread_local uint64_t library_tries;

static void count_idle(void)
{
    _Atomic uint64_t *idle = &replayer.slot->idle;
    atomic_store_explicit(idle, atomic_load_explicit(idle, memory_order_relaxed) + 1,
                          memory_order_relaxed);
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
    if (tries <= replayer.idle.spins && !shim.threaded)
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
        replayer.idle.ucx_progress =
            dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    unsigned events = replayer.idle.ucx_progress(worker);
    if (!events)
        on_progress();
    else if (library_tries)
        library_tries = 1;
    return events;
}
