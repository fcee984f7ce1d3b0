#include "libshim/core/lost_error.h"

#include "libshim/core/bind.h"
#include "libshim/core/entry.h"

_Thread_local int shim_lost_error_code;

static __attribute__((noinline)) int run(Call *call)
{
    shim_lost_error_code = 0;
    int result = shim_invoke(shim.lossy[call->id], call->args);
    result = result ? result : shim_lost_error_code;
    shim_lost_error_code = 0;
    return result;
}

#define LOCAL(name)
#define CALL(name, shape, arity, ...)                                                              \
    static int run_##name(PARAMETERS_##arity)                                                      \
    {                                                                                              \
        Call call;                                                                                 \
        call.id = CALL_##name;                                                                     \
        STORE_##arity;                                                                             \
        return run(&call);                                                                         \
    }
#include "libformat/calls.def"
#undef CALL

static void *const wrappers[CALL_COUNT] = {
#define CALL(name, shape, arity, ...) [CALL_##name] = (void *)run_##name,
#include "libformat/calls.def"
};

void shim_lost_error_recover(void)
{
    shim.mpi_loses_errors = true;
    for (unsigned id = 1; id < CALL_COUNT; id++)
        if (wrappers[id] && format_call_info(id)->shape != SHAPE_WTIME)
            shim_bind_wrap(id, wrappers[id], &shim.lossy[id]);
}
