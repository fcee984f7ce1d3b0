/* How a program's calls to its OpenMP runtime are recorded and replayed. This is the main header of
 * the folder.
 *
 * A runtime decides by timing which thread gets a chunk, a single region, a lock or a task. Each
 * such decision becomes a step of the thread (libshim/os/sync.h), and one handler serves both
 * sides. A recording lets the runtime decide. In a replay mpirr *serves* a team: it gives out the
 * recorded chunks and tasks itself, and leaves the runtime only its threads, barriers and locks.
 *
 *     runtime.c    finds runtimes, and leads the functions of calls.def to their handlers
 *     team.c       parallel regions, and the size of their teams
 *     loops.c      chunks, sections, ordered and single regions, cancellation
 *     locks.c      critical sections, locks and LLVM's reductions
 *     atomics.c    atomic instructions, which are all that GCC makes of most reductions
 *     tasks.c      tasks, and barriers, where they run; tasks_gomp.c and tasks_kmp.c make them
 *
 * As with MPI, arguments and results travel as machine words.
 */
#ifndef LIBSHIM_OPENMP_CALL_H
#define LIBSHIM_OPENMP_CALL_H

#include "libshim/core/call.h"

typedef enum {
#define OPENMP(name, handler, roles) OPENMP_##name,
#define USES(name) OPENMP_##name,
#include "libshim/openmp/calls.def"
#undef OPENMP
#undef USES
    OPENMP_COUNT
} OpenmpId;

/* A process may have several, as when Python's packages each bring their own. */
typedef struct {
    void *real[OPENMP_COUNT];
} Runtime;

typedef struct OpenmpCall OpenmpCall;

/* One version of one function of one runtime. entry.c knows where the first three members are. */
typedef struct {
    void (*entry)(void);
    Word (*handler)(OpenmpCall *call);
    void *real;
    const Runtime *runtime;
    const char *roles;
    OpenmpId id;
} OpenmpSymbol;

/* It lies on the stack just below the arguments that came there, so `args` has them all. */
struct OpenmpCall {
    const OpenmpSymbol *symbol;
    const void *caller;
    Word args[];
};

#define OPENMP(name, handler, roles) Word shim_openmp_on_##handler(OpenmpCall *call);
#define USES(name)
#include "libshim/openmp/calls.def" /* NOLINT(readability-duplicate-include) */
#undef OPENMP
#undef USES

enum { OPENMP_MOST_ARGUMENTS = 12 };

/* Passes on all the words; a function ignores those past its own parameters. */
static inline Word shim_openmp_invoke(void *function, const Word *a)
{
    return (
        (Word(*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word))function)(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

static inline Word shim_openmp_forward(const OpenmpCall *call)
{
    return shim_openmp_invoke(call->symbol->real, call->args);
}

/* Calls the runtime's own function: REAL(runtime, omp_set_dynamic, 0). */
#define REAL(runtime, name, ...)                                                                   \
    shim_openmp_invoke((runtime)->real[OPENMP_##name], (Word[OPENMP_MOST_ARGUMENTS]){__VA_ARGS__})

/* The same for one that takes nothing and returns an int. */
#define ASK(runtime, name) (((int (*)(void))(runtime)->real[OPENMP_##name])())

/* The argument with this role in calls.def, or NULL. */
static inline Word *shim_openmp_arg(OpenmpCall *call, char role)
{
    for (int i = 0; call->symbol->roles[i]; i++)
        if (call->symbol->roles[i] == role)
            return &call->args[i];
    return NULL;
}

static inline bool shim_openmp_is_llvm(const Runtime *runtime)
{
    return runtime->real[OPENMP___kmpc_fork_call];
}

/* The rest is in entry.c. */

/* Where the program's code leaves off for the runtime. */
SHARED Word shim_openmp_dispatch(OpenmpCall *call);

/* Where it takes over again inside such a call, or on a worker: the body of a region or a task. */
void shim_openmp_run_program(void *function, const Word *args, size_t count);

/* For a function with any number of arguments. `args` has at least six. */
SHARED Word shim_openmp_invoke_many(void *function, const Word *args, size_t count);

/* Values of OpenmpSymbol.entry, which is jumped to with the symbol's address in %r11. The first
 * calls the handler in place of the function. The second calls it first, keeps floating-point
 * arguments and results, and then frees shim_openmp_held. */
SHARED void shim_openmp_entry(void);
SHARED void shim_openmp_atomic_entry(void);

/* The assembly runs from shim_openmp_entry to here. */
SHARED const char shim_openmp_code_end[];

#endif
