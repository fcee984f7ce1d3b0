/* Critical sections, locks, and the reductions of LLVM's runtime. A replay takes the real locks,
 * in the recorded order. */
#include <stdlib.h>

#include "libshim/openmp/tasks.h"

/* A function that names no lock has one for itself. */
static const void *lock_of(OpenmpCall *call)
{
    const Word *lock = shim_openmp_arg(call, 'o');
    return lock ? shim_pointer(*lock) : call->symbol->real;
}

static Word acquire(OpenmpCall *call, SyncKind kind)
{
    if (!shim_sync_is_on())
        return shim_openmp_forward(call);
    SyncStep step = {kind, SYNC_EXCLUSIVE, lock_of(call), .caller = call->caller};
    shim_sync_begin(&step);
    shim_openmp_wait(call, &step);
    shim_sync_end(&step);
    return 0;
}

Word shim_openmp_on_critical(OpenmpCall *call)
{
    return acquire(call, SYNC_CRITICAL);
}

Word shim_openmp_on_set_lock(OpenmpCall *call)
{
    return acquire(call, SYNC_OPENMP_LOCK);
}

/* When its turn comes in a replay, the last holder may have yet to let go. */
Word shim_openmp_on_test_lock(OpenmpCall *call)
{
    if (!shim_sync_is_on())
        return shim_openmp_forward(call);
    SyncStep step = {SYNC_OPENMP_LOCK, SYNC_EXCLUSIVE, lock_of(call), .caller = call->caller};
    if (!shim_sync_begin(&step)) {
        step.value = (unsigned)shim_openmp_forward(call);
    } else if (step.value && !(int)shim_openmp_forward(call)) {
        shim_openmp_block(&step);
        for (unsigned rounds = 0; !(int)shim_openmp_forward(call);)
            shim_openmp_pause(&rounds);
        shim_openmp_unblock();
    }
    if (!step.value)
        step.object = NULL;
    shim_sync_end(&step);
    return step.value;
}

/* __kmpc_reduce tells a thread how to add its part. A large team combines them in a fixed tree. A
 * small one uses atomic operations if the place says that there is code for that, and else a lock
 * of the runtime's. So every place is said to have such code, and a thread that is told to use it
 * is told instead to add plainly, under this latch. */
static Latch reducing;
static _Thread_local bool is_reducing;

enum { REDUCE_PLAINLY = 1, REDUCE_ATOMICALLY = 2 };

static void begin_reducing(const OpenmpCall *call)
{
    shim_openmp_take(&reducing, &(SyncStep){SYNC_ATOMIC_UPDATE, .caller = call->caller});
    is_reducing = true;
}

/* The variable overrules the place. */
static bool must_use_lock(void)
{
    static _Atomic int answer = -1;
    if (answer < 0) {
        const char *method = getenv("KMP_FORCE_REDUCTION");
        answer = method && strcasecmp(method, "critical") == 0;
    }
    return answer;
}

Word shim_openmp_on_kmp_reduce(OpenmpCall *call)
{
    if (!shim_openmp_team(call) || !shim_sync_is_on())
        return shim_openmp_forward(call);
    call->args[0] = shim_openmp_place();
    if (must_use_lock()) {
        begin_reducing(call);
        return shim_openmp_forward(call);
    }
    int method = (int)shim_openmp_on_barrier(call);
    if (method != REDUCE_ATOMICALLY)
        return (Word)method;
    begin_reducing(call);
    return REDUCE_PLAINLY;
}

Word shim_openmp_on_kmp_end_reduce(OpenmpCall *call)
{
    if (is_reducing)
        shim_openmp_free(&reducing);
    is_reducing = false;
    return call->symbol->id == OPENMP___kmpc_end_reduce ? shim_openmp_on_barrier(call)
                                                        : shim_openmp_forward(call);
}
