#include "libshim/core/thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/futex.h"

_Thread_local ShimThread shim_thread;

void shim_thread_await_lock(void)
{
    while (atomic_exchange(&shim.lock, LOCK_WANTED) != LOCK_FREE)
        base_futex_wait(&shim.lock, LOCK_WANTED);
}

void shim_thread_wake_waiter(void)
{
    base_futex_wake_one(&shim.lock);
}

void shim_thread_yield(void)
{
    shim_unlock();
    sched_yield();
    shim_lock();
}

void shim_thread_identify(void)
{
    shim_thread.is_named = syscall(SYS_gettid) == getpid();
    shim_thread.is_known = true;
}

void shim_thread_begin(uint64_t name, bool is_mpis)
{
    shim_thread.name = name;
    shim_thread.is_mpis = is_mpis;
    shim_thread.is_named = !is_mpis;
    shim_thread.is_known = true;
}
