#include "libshim/core/thread.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/kernel.h"

_Thread_local ShimThread shim_thread;

void shim_thread_await_lock(void)
{
    while (atomic_exchange(&shim.lock, LOCK_WANTED) != LOCK_FREE)
        KERNEL(futex, &shim.lock, FUTEX_WAIT_PRIVATE, LOCK_WANTED, NULL);
}

void shim_thread_wake_waiter(void)
{
    KERNEL(futex, &shim.lock, FUTEX_WAKE_PRIVATE, 1);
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
