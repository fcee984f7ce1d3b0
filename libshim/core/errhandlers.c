#include "libshim/core/errhandlers.h"

#include <string.h>

#include "libshim/core/help.h"
#include "libshim/core/modules.h"
#include "libshim/core/numbered.h"

static ErrorHandler *_Atomic handlers[SHIM_NUMBERED];

/* A handle may be half a word, but is never the last thing on a stack or in an object of MPI's. */
static void keep(ErrorHandler *handler, void *object, int *code, Word more)
{
    KeptError *kept = &shim_thread.kept_error;
    if (!shim.defers_handlers || !shim_thread.call || shim_thread.call->id == CALL_NONE ||
        kept->handler) {
        handler(object, code, more, 0);
        return;
    }
    *kept = (KeptError){.handler = handler, .more = more, .code = *code};
    memcpy(&kept->object, object, sizeof kept->object);
}

#define DEFINE(n)                                                                                  \
    static void stand_in_##n(void *object, int *code, Word more, Word last)                        \
    {                                                                                              \
        (void)last;                                                                                \
        keep(handlers[n], object, code, more);                                                     \
    }
SHIM_EACH_NUMBER(DEFINE)

/* The bindings of MPI's other languages pass other things than handles. */
void shim_errhandlers_replace(Call *call)
{
#define NAME(n) stand_in_##n,
    static ErrorHandler *const stand_ins[COUNT_OF(handlers)] = {SHIM_EACH_NUMBER(NAME)};
    ErrorHandler *wanted = (ErrorHandler *)shim_pointer(call->args[0]);
    if (!wanted || shim_module_kind(call->caller) == MODULE_MPI)
        return;
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        ErrorHandler *found = NULL;
        if (atomic_compare_exchange_strong(&handlers[i], &found, wanted) || found == wanted) {
            call->args[0] = (Word)stand_ins[i];
            return;
        }
    }
}

void shim_errhandlers_run(void)
{
    KeptError kept = shim_thread.kept_error;
    shim_thread.kept_error.handler = NULL;
    shim_help_abandon_call();
    kept.handler(&kept.object, &kept.code, kept.more, 0);
}
