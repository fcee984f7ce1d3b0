#include "libshim/openmp/state.h"

#include <time.h>

#include "libbase/kernel.h"

_Thread_local Scope *shim_openmp_scope;
_Thread_local Latch *shim_openmp_held;

static _Thread_local SyncStep *waiting;

bool shim_openmp_begin(const Team *team, SyncStep *step)
{
    bool is_dictated = shim_sync_is_on() && shim_sync_begin(step);
    if (UNLIKELY(team->is_served && !is_dictated))
        shim_sync_diverge(step->caller, "needs the recorded schedule of an OpenMP region, in which "
                                        "the threads have left the record");
    return team->is_served;
}

void shim_openmp_end(SyncStep *step)
{
    if (step->mode == SYNC_ATOMIC ? shim_thread.in_step : shim_sync_is_on())
        shim_sync_end(step);
}

uint64_t shim_openmp_value(const Team *team, SyncKind kind, uint64_t value, const void *caller)
{
    SyncStep step = {kind, .caller = caller, .value = value};
    shim_openmp_begin(team, &step);
    shim_openmp_end(&step);
    return step.value;
}

void shim_openmp_block(SyncStep *step)
{
    if (!step || !shim_sync_is_on())
        return;
    waiting = step;
    shim_sync_block(step);
}

SyncStep *shim_openmp_unblock(void)
{
    SyncStep *step = waiting;
    waiting = NULL;
    if (step)
        shim_sync_unblock();
    return step;
}

Word shim_openmp_wait(const OpenmpCall *call, SyncStep *step)
{
    shim_openmp_block(step);
    Word result = shim_openmp_forward(call);
    shim_openmp_unblock();
    return result;
}

Word shim_openmp_place(void)
{
    enum { IS_KMPC = 0x02, HAS_ATOMIC_CODE = 0x10 };
    static const struct {
        int32_t reserved, flags, more[2];
        const char *text;
    } place = {.flags = IS_KMPC | HAS_ATOMIC_CODE, .text = ";unknown;unknown;0;0;;"};
    return (Word)&place;
}

void shim_openmp_pause(unsigned *rounds)
{
    enum { SPINS = 200, YIELDS = 50, NAP = 100000 };
    if (*rounds >= SPINS + YIELDS)
        KERNEL(nanosleep, (&(struct timespec){0, NAP}));
    else if (++*rounds > SPINS)
        KERNEL(sched_yield, 0);
#if defined(__x86_64__)
    else
        __builtin_ia32_pause();
#endif
}

void shim_openmp_take(Latch *latch, SyncStep *step)
{
    step->mode = SYNC_EXCLUSIVE;
    step->object = latch;
    shim_sync_begin(step);
    if (UNLIKELY(atomic_exchange(latch, 1))) {
        shim_sync_block(step);
        for (unsigned rounds = 0; *latch || atomic_exchange(latch, 1);)
            shim_openmp_pause(&rounds);
        shim_sync_unblock();
    }
    shim_sync_end(step);
}
