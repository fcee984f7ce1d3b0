#include "libshim/core/errhandlers.h"

#include <string.h>

#include "libshim/core/help.h"
#include "libshim/core/modules.h"

/* Open MPI adds the function's name. */
typedef void ErrorHandler(void *object, int *code, Word more, Word last);

static ErrorHandler *_Atomic handlers[16];

static _Thread_local struct {
    ErrorHandler *handler;
    Word object, more;
    int code;
} kept;

/* A handle may be half a word, but is never the last thing on a stack or in an object of MPI's. */
static void keep(ErrorHandler *handler, void *object, int *code, Word more)
{
    if (!shim.defers_handlers || !shim_thread.call || shim_thread.call->id == CALL_NONE ||
        kept.handler) {
        handler(object, code, more, 0);
        return;
    }
    kept.handler = handler;
    memcpy(&kept.object, object, sizeof kept.object);
    kept.code = *code;
    kept.more = more;
}

#define EACH_OF_FOUR(DO, a) DO(a, 0) DO(a, 1) DO(a, 2) DO(a, 3)
#define EACH_STAND_IN(DO)                                                                          \
    EACH_OF_FOUR(DO, 0) EACH_OF_FOUR(DO, 1) EACH_OF_FOUR(DO, 2) EACH_OF_FOUR(DO, 3)

#define DEFINE(a, b)                                                                               \
    static void stand_in_##a##b(void *object, int *code, Word more, Word last)                     \
    {                                                                                              \
        (void)last;                                                                                \
        keep(handlers[4 * (a) + (b)], object, code, more);                                         \
    }
EACH_STAND_IN(DEFINE)

/* The bindings of MPI's other languages pass other things than handles. */
void shim_errhandlers_replace(Call *call)
{
#define NAME(a, b) stand_in_##a##b,
    static ErrorHandler *const stand_ins[COUNT_OF(handlers)] = {EACH_STAND_IN(NAME)};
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
    ErrorHandler *handler = kept.handler;
    if (!handler)
        return;
    kept.handler = NULL;
    shim_help_abandon_call();
    handler(&(Word){kept.object}, &(int){kept.code}, kept.more, 0);
}
