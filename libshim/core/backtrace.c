#include "libshim/core/backtrace.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <sys/param.h>

#include "libformat/python.h"
#include "libshim/core/modules.h"
#include "libshim/core/python.h"
#include "libshim/core/state.h"
#include "libshim/core/valgrind.h"

enum { HANDLER_FRAMES = 8, MOST_NATIVE_FRAMES = 48, MODULES_FOR_PROGRAM = 5 };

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

/* mpirr's frames around an OpenMP region or task would be taken for an MPI call's. They are left
 * out, but for those that begin at `innermost`. */
static int without_openmp(void **addresses, int count, int innermost)
{
    int kept = innermost;
    for (int i = innermost, end; shim.openmp_code && i < count; i = end) {
        bool is_openmp = false;
        for (end = i; end < count && shim_module_kind(addresses[end]) == MODULE_MPIRR; end++)
            is_openmp |= (Word)addresses[end] - shim.openmp_code < shim.openmp_code_size;
        end += end == i;
        for (int j = i; j < end && (!is_openmp || i == innermost); j++)
            addresses[kept++] = addresses[j];
    }
    return shim.openmp_code ? kept : count;
}

/* libunwind tests an address by writing a byte of it to a pipe, defined or not. */
static inline __attribute__((always_inline)) int unwind(void **addresses, int capacity)
{
    shim_valgrind(VALGRIND_HIDE_ERRORS, 1, 0);
    int count = shim.unwind ? shim.unwind(addresses, capacity) : 0;
    shim_valgrind(VALGRIND_HIDE_ERRORS, (Word)-1, 0);
    return count;
}

int shim_backtrace_addresses(void **addresses, int capacity)
{
    return without_openmp(addresses, unwind(addresses, capacity), 0);
}

/* STATUS_MODULES if there is no room for it. */
static uint32_t add_module(Backtrace *trace, const Module *module)
{
    uint32_t i = 0;
    while (i < trace->module_count && (strcmp(trace->modules[i].path, module->path) != 0 ||
                                       strcmp(trace->modules[i].build_id, module->build_id) != 0))
        i++;
    if (i == trace->module_count && i < STATUS_MODULES)
        trace->modules[trace->module_count++] = *module;
    return i;
}

static void add_frame(Backtrace *trace, Word address)
{
    Frame *frame = &trace->frames[trace->frame_count];
    *frame = (Frame){address, STATUS_MODULES, false};
    Module module;
    Word bias;
    ModuleKind kind;
    if (shim_module_find(address, &module, &bias, &kind))
        *frame = (Frame){address - bias, add_module(trace, &module),
                         kind != MODULE_PROGRAM && kind != MODULE_ALLOCATOR};
    trace->frame_count++;
}

/* Python's frames take the place of the interpreter's and mpi4py's, and of all outside those. A
 * crash in the interpreter keeps its innermost frame. */
static void drop_interpreter(Backtrace *trace)
{
    Module interpreter;
    Word bias;
    ModuleKind kind;
    shim_module_find((Word)shim.python.interpreter, &interpreter, &bias, &kind);
    uint32_t kept = 0;
    trace->module_count = 0;
    for (; kept < MIN(trace->frame_count, MOST_NATIVE_FRAMES); kept++) {
        uint32_t module = trace->frames[kept].module;
        const char *path = module < STATUS_MODULES ? trace->modules[module].path : "";
        if (kept > 0 && (strcmp(path, interpreter.path) == 0 || strstr(path, "/mpi4py/")))
            break;
        if (module < STATUS_MODULES)
            trace->module_count = MAX(trace->module_count, module + 1);
    }
    trace->frame_count = kept;
}

typedef struct {
    Backtrace *trace;
    bool has_python;
} Splice;

/* Each function takes a module's room, so a deep library leaves the last to the program. */
static void add_python_frame(const PythonPlace *place, void *context)
{
    Splice *splice = context;
    Backtrace *trace = splice->trace;
    if (!splice->has_python)
        drop_interpreter(trace);
    splice->has_python = true;
    if (trace->frame_count == STATUS_FRAMES ||
        (format_python_is_library(place->module.path) &&
         trace->module_count >= STATUS_MODULES - MODULES_FOR_PROGRAM))
        return;
    uint32_t module = add_module(trace, &place->module);
    if (module < STATUS_MODULES)
        trace->frames[trace->frame_count++] = (Frame){place->line, module, false};
}

void shim_backtrace_of_exception(const char *frames, Backtrace *trace)
{
    trace->frame_count = trace->module_count = 0;
    shim_python_visit_text(frames, add_python_frame, &(Splice){trace, true});
}

void shim_backtrace_take(const void *signal_frame, Backtrace *trace)
{
    void *addresses[STATUS_FRAMES + HANDLER_FRAMES];
    int count = unwind(addresses, COUNT_OF(addresses));
    int interrupted = -1;
    for (int i = 0; i < count && i < HANDLER_FRAMES && interrupted < 0; i++)
        if (addresses[i] == signal_frame)
            interrupted = i + 1;

    /* Of mpirr's own frames, only the entry point says anything about the program. */
    int first = MAX(interrupted, 0);
    count = without_openmp(addresses, count, first);
    while (interrupted < 0 && first + 1 < count &&
           shim_module_kind(addresses[first + 1]) == MODULE_MPIRR)
        first++;
    trace->frame_count = trace->module_count = 0;
    for (int i = first; i < count && trace->frame_count < STATUS_FRAMES; i++)
        add_frame(trace, (Word)addresses[i] - (i != interrupted));
    shim_python_visit(add_python_frame, &(Splice){trace, false});
}
