#include "libshim/os/sync.h"

#include <errno.h>
#include <stdatomic.h>

#include "libshim/core/modules.h"
#include "libshim/core/thread_status.h"

_Thread_local const void *shim_sync_known_caller;

static struct {
    SyncObserver *_Atomic observers;
    pthread_key_t key;
} steps;

#define TELL(member, ...)                                                                          \
    for (const SyncObserver *observer = steps.observers; UNLIKELY(observer);                       \
         observer = observer->next)                                                                \
        if (observer->member)                                                                      \
    observer->member(__VA_ARGS__)

/* Until it is left, a signal handler's locks and mpirr's own are no steps. */
static inline int enter(void)
{
    shim_thread.in_step = true;
    atomic_signal_fence(memory_order_seq_cst);
    return errno;
}

static inline void leave(int saved_errno, bool stays_in_step)
{
    errno = saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    shim_thread.in_step = stays_in_step;
}

bool shim_sync_is_programs_code(const void *caller)
{
    shim_thread.in_step = true;
    ModuleLocks locks = shim_module_locks(caller);
    shim_thread.in_step = false;
    if (locks != LOCKS_OF_RUNTIME && locks != LOCKS_OF_OUTPUT)
        shim_sync_known_caller = caller;
    return locks != LOCKS_OF_RUNTIME;
}

bool shim_sync_begin(SyncStep *step)
{
    int saved = enter();
    step->other = SYNC_NOBODY;
    step->other_step = 0;
    TELL(before, step);
    shim_thread.in_step = true;
    bool is_dictated = shim_side_sync_begin(step);
    leave(saved, step->mode == SYNC_ATOMIC);
    return is_dictated;
}

void shim_sync_end(SyncStep *step)
{
    int saved = enter();
    shim_side_sync_end(step);
    TELL(after, step);
    leave(saved, false);
}

void shim_sync_block(const SyncStep *step)
{
    static const uint8_t waits[SYNC_KINDS] = {
#define SYNC(name, wait, text) [SYNC_##name] = WAIT_##wait,
#include "libformat/sync.def"
#undef SYNC
    };
    shim_wait_begin(step->wait ? step->wait : waits[step->kind], step->object, step->is_timed);
    if (step->wait == WAIT_TURN && step->other != SYNC_NOBODY)
        shim_wait_name_holder(step->other);
}

void shim_sync_unblock(void)
{
    shim_wait_end();
}

/* The latest taker of a read-write lock may be one reader of several, and may have let go. */
static bool find_holder(const ThreadStatus *own, uint64_t *name)
{
    static const bool is_held[WAIT_KINDS] = {[WAIT_MUTEX] = true,
                                             [WAIT_SPINLOCK] = true,
                                             [WAIT_CRITICAL] = true,
                                             [WAIT_OMP_LOCK] = true,
                                             [WAIT_GIL] = true};
    return is_held[own->wait] && shim_side_sync_find_holder(shim_pointer(own->object), name);
}

void shim_sync_pass(SyncKind kind, const void *object, const void *caller)
{
    SyncStep step = {.kind = kind, .mode = SYNC_SHARED, .object = object, .caller = caller};
    shim_sync_begin(&step);
    shim_sync_end(&step);
}

uint64_t shim_sync_value(SyncKind kind, uint64_t value, const void *caller)
{
    SyncStep step = {.kind = kind, .caller = caller, .value = value};
    shim_sync_begin(&step);
    shim_sync_end(&step);
    return step.value;
}

void shim_sync_observe(SyncObserver *observer)
{
    if (observer->before)
        shim.sees_every_step = true;
    observer->next = steps.observers;
    while (!atomic_compare_exchange_weak(&steps.observers, &observer->next, observer))
        continue;
}

static void end_thread(void *round)
{
    if ((Word)round < THREAD_LAST_ROUND) {
        pthread_setspecific(steps.key, shim_pointer((Word)round + 1));
    } else if (shim_thread.sync) {
        int saved = enter();
        shim_side_sync_thread_end();
        shim_thread.sync = NULL;
        leave(saved, false);
    }
}

static void on_fork(void)
{
    shim_thread.sync = NULL;
    shim.has_steps = false;
}

/* The first to come is the only named thread that there is. */
void shim_sync_thread_begin(void)
{
    int saved = enter();
    SyncThread *thread = shim_side_sync_thread_begin();
    if (thread && !shim.has_steps) {
        pthread_key_create(&steps.key, end_thread);
        pthread_atfork(NULL, NULL, on_fork);
        shim_thread_status_find_holders_with(find_holder);
        shim.has_steps = true;
    }
    shim_thread.sync = thread;
    if (thread) {
        pthread_setspecific(steps.key, shim_pointer(1));
        TELL(thread_begin);
    }
    leave(saved, false);
}
