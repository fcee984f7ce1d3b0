#include "libshim/core/thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local ShimThread shim_thread;

void shim_thread_lock(void)
{
    pthread_mutex_lock(&shim.lock);
    shim_thread.locked = true;
}

void shim_thread_unlock(void)
{
    shim_thread.locked = false;
    pthread_mutex_unlock(&shim.lock);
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
