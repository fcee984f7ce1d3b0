#include "libshim/core/backtrace.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <sys/param.h>

#include "libshim/core/modules.h"
#include "libshim/core/state.h"

enum { HANDLER_FRAMES = 8 };

/* Linking to libunwind would put its _Unwind_ functions ahead of the C++ runtime's, and destructors
 * would then be skipped when a thread exits. */
void shim_backtrace_prepare(void)
{
    void *library = shim.unwind ? NULL : dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library)
        shim.unwind = (__typeof__(shim.unwind))dlsym(library, "unw_backtrace");
    else if (!shim.unwind)
        base_remark("there will be no backtrace: %s", dlerror());

    /* The first use allocates, which a crashed process may not manage. */
    void *address;
    shim_backtrace_addresses(&address, 1);
}

int shim_backtrace_addresses(void **addresses, int capacity)
{
    return shim.unwind ? shim.unwind(addresses, capacity) : 0;
}

static void add_frame(Backtrace *trace, Word address)
{
    Frame *frame = &trace->frames[trace->frame_count];
    *frame = (Frame){address, STATUS_MODULES, false};
    Module module;
    Word bias;
    ModuleKind kind;
    if (shim_module_find(address, &module, &bias, &kind)) {
        uint32_t i = 0;
        while (i < trace->module_count && strcmp(trace->modules[i].path, module.path) != 0)
            i++;
        if (i == trace->module_count && i < STATUS_MODULES)
            trace->modules[trace->module_count++] = module;
        *frame = (Frame){address - bias, i, kind != MODULE_PROGRAM && kind != MODULE_ALLOCATOR};
    }
    trace->frame_count++;
}

void shim_backtrace_take(const void *signal_frame, Backtrace *trace)
{
    void *addresses[STATUS_FRAMES + HANDLER_FRAMES];
    int count = shim_backtrace_addresses(addresses, COUNT_OF(addresses));
    int interrupted = -1;
    for (int i = 0; i < count && i < HANDLER_FRAMES && interrupted < 0; i++)
        if (addresses[i] == signal_frame)
            interrupted = i + 1;

    /* Of mpirr's own frames, only the entry point says anything about the program. */
    int first = MAX(interrupted, 0);
    while (interrupted < 0 && first + 1 < count &&
           shim_module_kind(addresses[first + 1]) == MODULE_MPIRR)
        first++;
    trace->frame_count = trace->module_count = 0;
    for (int i = first; i < count && trace->frame_count < STATUS_FRAMES; i++)
        add_frame(trace, (Word)addresses[i] - (i != interrupted));
}
