#include "libshim/core/help.h"

#include <errno.h>

#include "libshim/core/dispatch.h"
#include "libshim/core/stack.h"

static void (*_Atomic offered)(void *);
static const ShimThread *_Atomic offerer;

void shim_help_offer(void (*help)(void *unused))
{
    offerer = &shim_thread;
    offered = help;
}

static bool may_call_mpi(void)
{
    if (!shim.enabled || shim_thread.call || shim_thread.locked || shim_thread.in_handler)
        return false;
    return shim.threaded ? shim_thread_is_named()
                         : offerer == &shim_thread && !shim_threads_are_serialized();
}

void shim_help_others(void)
{
    if (LIKELY(!offered) || !may_call_mpi())
        return;
    int saved = errno;
    shim_thread.call = &(Call){0};
    shim_lock();
    shim_stack_run(offered, NULL);
    shim_unlock();
    shim_thread.call = NULL;
    errno = saved;
}
