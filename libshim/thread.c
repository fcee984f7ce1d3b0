#include "libshim/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "liblog/event.h"
#include "liblog/map.h"
#include "libshim/modules.h"

_Thread_local ShimThread shim_thread;
bool shim_threaded;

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
    size_t slot = log_hash(name, 0) % COUNT_OF(started);
    if (name == 0)
        return getpid();
    return started[slot].name == name ? started[slot].id : 0;
}

typedef struct {
    void *(*routine)(void *);
    void *argument;
    uint64_t name;
    bool is_mpis;
} Birth;

static void *run_thread(void *context)
{
    Birth birth = *(Birth *)context;
    free(context);
    shim_thread.name = birth.name;
    shim_thread.is_mpis = birth.is_mpis;
    if (!birth.is_mpis) {
        size_t slot = log_hash(birth.name, 0) % COUNT_OF(started);
        started[slot].id = (pid_t)syscall(SYS_gettid);
        started[slot].name = birth.name;
    }
    return birth.routine(birth.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    Birth *birth = malloc(sizeof *birth);
    if (!birth)
        return EAGAIN;
    *birth = (Birth){routine, argument, 0,
                     shim_thread.is_mpis || shim_thread.call ||
                         shim_module_kind(__builtin_return_address(0)) == MODULE_MPI};
    if (!birth->is_mpis)
        birth->name = (shim_thread.name << LOG_THREAD_BITS) + ++shim_thread.children;
    __typeof__(&pthread_create) next = (__typeof__(next))dlsym(RTLD_NEXT, "pthread_create");
    int error = next(thread, attributes, run_thread, birth);
    if (error)
        free(birth);
    return error;
}
