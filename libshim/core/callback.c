#include "libshim/core/callback.h"

#include <stdlib.h>
#include <sys/auxv.h>

#include "libshim/core/backtrace.h"
#include "libshim/core/binding.h"
#include "libshim/core/modules.h"
#include "libshim/core/thread.h"

enum { MOST_FRAMES = 48 };

/* MPI also enters a program that has an allocator or a sanitizer linked into it. */
static bool is_programs_code(const void *address)
{
    if (shim_module_kind(address) != MODULE_PROGRAM ||
        shim_module_is_same(address, (const void *)malloc))
        return false;
    return shim_module_is_same(address, shim_thread.call->caller) ||
           shim_module_is_same(address, shim_pointer(getauxval(AT_ENTRY)));
}

/* As when a callback reads the clock through its language's library. */
static bool has_programs_frame(void)
{
    void *frames[MOST_FRAMES];
    shim_thread.in_clock = true;
    int count = shim_backtrace_addresses(frames, MOST_FRAMES);
    shim_thread.in_clock = false;
    int i = 0;
    while (i < count && shim_module_kind(frames[i]) == MODULE_MPIRR)
        i++;
    for (; i < count && shim_module_kind(frames[i]) == MODULE_PROGRAM; i++)
        if (is_programs_code(frames[i]))
            return true;
    return false;
}

/* Only these calls run the same callbacks in every run: those of attributes, and operations. */
bool shim_callback_is_running(const void *caller)
{
    CallId id = shim_thread.call->id;
    Shape shape = format_call_info(id)->shape;
    bool reduces = shape == SHAPE_COLLECTIVE && shim_call_arg(shim_thread.call, 'o') &&
                   !(shim_binding->traits[id] & TRAIT_REQUEST);
    bool has_callbacks = reduces || shape == SHAPE_FINALIZE || shape == SHAPE_COMM_FREE ||
                         shape == SHAPE_COMM_CREATE || id == CALL_MPI_Win_free;
    return has_callbacks && shim_module_kind(caller) <= MODULE_BINDING &&
           (is_programs_code(caller) || has_programs_frame());
}
