#include "libshim/core/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "libformat/event.h"
#include "libbase/map.h"
#include "libshim/core/dispatch.h"
#include "libshim/core/ending.h"
#include "libshim/os/interpose.h"
#include "libshim/core/modules.h"

_Thread_local ShimThread shim_thread;
bool shim_threaded;
_Atomic bool shim_thread_has_company;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The latest threads, by the hash of their names. Only reports use this, so it may be wrong. */
static struct {
    _Atomic uint64_t name;
    _Atomic pid_t id;
} started[256];

void shim_thread_lock(void)
{
    pthread_mutex_lock(&lock);
    shim_thread.locked = true;
}

void shim_thread_unlock(void)
{
    shim_thread.locked = false;
    pthread_mutex_unlock(&lock);
}

void shim_thread_yield(void)
{
    shim_unlock();
    sched_yield();
    shim_lock();
}

void shim_thread_take_activity(RankStatus *status)
{
    if (!shim_threaded || shim_thread.has_activity)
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
    size_t slot = base_hash(name, 0) % COUNT_OF(started);
    if (name == 0)
        return getpid();
    return started[slot].name == name ? started[slot].id : 0;
}

void shim_thread_identify(void)
{
    shim_thread.is_named = syscall(SYS_gettid) == getpid();
    shim_thread.is_known = true;
}

typedef struct {
    void *routine, *argument;
    uint64_t name;
    bool is_mpis;
} Birth;

/* NULL if memory has run out. */
static Birth *conceive(void *routine, void *argument, const void *caller)
{
    Birth *birth = malloc(sizeof *birth);
    if (!birth)
        return NULL;
    ModuleKind kind = shim_module_kind(caller);
    *birth = (Birth){routine, argument, 0,
                     shim_thread.is_mpis || shim_thread.call || kind == MODULE_MPI ||
                         kind == MODULE_ALLOCATOR};
    if (!birth->is_mpis) {
        birth->name = (shim_thread.name << THREAD_NAME_BITS) + ++shim_thread.children;
        bool is_first = !atomic_exchange(&shim_thread_has_company, true);
        if (is_first && shim_dispatch_is_enabled())
            shim_dispatch_enable(true);
    }
    return birth;
}

static Birth be_born(void *context)
{
    Birth birth = *(Birth *)context;
    shim_thread.name = birth.name;
    shim_thread.is_mpis = birth.is_mpis;
    shim_thread.is_named = !birth.is_mpis;
    shim_thread.is_known = true;
    free(context);
    if (!birth.is_mpis) {
        size_t slot = base_hash(birth.name, 0) % COUNT_OF(started);
        started[slot].id = (pid_t)syscall(SYS_gettid);
        started[slot].name = birth.name;
        shim_ending_watch_thread();
    }
    return birth;
}

static void *run_posix_thread(void *context)
{
    Birth birth = be_born(context);
    return ((void *(*)(void *))birth.routine)(birth.argument);
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
          void *(*routine)(void *), void *argument)
{
    Birth *birth = conceive((void *)routine, argument, CALLER);
    int error = birth ? NEXT(pthread_create)(thread, attributes, run_posix_thread, birth) : EAGAIN;
    if (error)
        free(birth);
    return error;
}

static int run_c11_thread(void *context)
{
    Birth birth = be_born(context);
    return ((thrd_start_t)birth.routine)(birth.argument);
}

INTERPOSE(int, thrd_create, thrd_t *thread, thrd_start_t routine, void *argument)
{
    Birth *birth = conceive((void *)routine, argument, CALLER);
    int result = birth ? NEXT(thrd_create)(thread, run_c11_thread, birth) : thrd_nomem;
    if (result != thrd_success)
        free(birth);
    return result;
}
