#include "libshim/swallow.h"

#include "libshim/entry.h"

bool shim_swallows_errors;
_Thread_local int shim_swallowed_code;

static void *originals[CALL_COUNT];

static __attribute__((noinline)) int run(Call *call)
{
    shim_swallowed_code = 0;
    int result = shim_invoke(originals[call->id], call->args);
    result = result ? result : shim_swallowed_code;
    shim_swallowed_code = 0;
    return result;
}

#define LOCAL(name)
#define CALL(name, shape, arity, roles)                                                            \
    static int run_##name(PARAMETERS_##arity)                                                      \
    {                                                                                              \
        Call call;                                                                                 \
        call.id = CALL_##name;                                                                     \
        STORE_##arity;                                                                             \
        return run(&call);                                                                         \
    }
#include "liblog/calls.def"
#undef CALL

static void *const wrappers[CALL_COUNT] = {
#define CALL(name, shape, arity, roles) [CALL_##name] = (void *)run_##name,
#include "liblog/calls.def"
};

void shim_swallow_undo(void)
{
    shim_swallows_errors = true;
    for (unsigned id = 1; id < CALL_COUNT; id++) {
        originals[id] = shim_real[id];
        if (wrappers[id] && shim_real[id] && log_call_info(id)->shape != SHAPE_WTIME)
            shim_real[id] = wrappers[id];
    }
}
