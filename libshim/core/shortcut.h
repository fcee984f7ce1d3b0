/* The short way from an entry point to a handler.
 *
 * shim_dispatch must find out, call by call, whether the rank is being recorded, whether another
 * PMPI tool comes first, and so on. The answers seldom change, so shim_dispatch_enable keeps them
 * as a table of shortcuts. A shortcut asks only about the calling thread, and counts the call.
 *
 * For the busiest calls, a side compiles the shortcut and its handler into one function:
 *
 *     SHORTCUT(MPI_Isend, send(call))
 *
 * The compiler then knows which call it is, and drops what `send` does for the others of its shape.
 */
#ifndef LIBSHIM_CORE_SHORTCUT_H
#define LIBSHIM_CORE_SHORTCUT_H

#include "libshim/core/dispatch.h"

#define BUSIEST_CALLS(X)                                                                           \
    X(MPI_Send)                                                                                    \
    X(MPI_Isend) X(MPI_Recv) X(MPI_Irecv) X(MPI_Iprobe) X(MPI_Test) X(MPI_Wait) X(MPI_Waitall)

#define SHORTCUT_DECLARATION(name) int shortcut_##name(Call *call);
#define SHORTCUT_ENTRY(name) [CALL_##name] = shortcut_##name,

BUSIEST_CALLS(SHORTCUT_DECLARATION)

/* For Backend.shortcuts. */
#define SHORTCUT_TABLE ((const Handler[CALL_COUNT]){BUSIEST_CALLS(SHORTCUT_ENTRY)})

/* `handling` is an expression that handles `call`. */
#define SHORTCUT(name, handling)                                                                   \
    int shortcut_##name(Call *call)                                                                \
    {                                                                                              \
        if (!shim_shortcut_begin(call, CALL_##name))                                               \
            return shim_dispatch(call);                                                            \
        ASSUME(call->id == CALL_##name);                                                           \
        return shim_shortcut_end(call, handling);                                                  \
    }

#endif
