#include "libshim/core/thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/map.h"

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

void shim_thread_take_activity(RankStatus *status)
{
    if (!shim.threaded || shim_thread.has_activity)
        return;
    uint8_t index = 0;
    while (index < STATUS_THREADS - 1 && status->threads[index].state != ACTIVITY_UNUSED &&
           status->threads[index].thread != shim_thread.name)
        index++;
    status->threads[index].thread = shim_thread.name;
    shim_thread.activity = index;
    shim_thread.has_activity = true;
}

pid_t shim_thread_id(uint64_t name)
{
    size_t slot = base_hash(name, 0) % COUNT_OF(shim.started);
    if (name == 0)
        return getpid();
    return shim.started[slot].name == name ? shim.started[slot].id : 0;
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
    if (!is_mpis) {
        size_t slot = base_hash(name, 0) % COUNT_OF(shim.started);
        shim.started[slot].id = (pid_t)syscall(SYS_gettid);
        shim.started[slot].name = name;
    }
}
