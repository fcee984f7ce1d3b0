/* What a side (record, replay or solo) gives the shim. */
#ifndef LIBSHIM_CORE_BACKEND_H
#define LIBSHIM_CORE_BACKEND_H

#include "libshim/core/call.h"

/* One side, compiled for one family of MPI. */
typedef struct {
    Handler handlers[SHAPE_COUNT];
    Handler around; /* if there is one, it gets each counted call and runs the handler itself */

    /* For the busiest calls, dispatch and handler in one function: see shortcut.h. */
    const Handler *shortcuts; /* by call; or NULL */

    /* Runs the program's error handler for the error in shim_thread.raised. */
    void (*raise)(void);

    /* The rank is ending as shim.status->ending says. A signal handler may be the caller.
     * `certain` is false if a handler of the program's own may yet save the rank. */
    void (*ending)(bool certain);

    /* If there is one, it gives the nanoseconds by which a certain ending is dated later. */
    uint64_t (*ending_delay)(EndingKind kind, int code);

    /* If there is one, it comes before each counted call while shim_threads_are_serialized. */
    void (*serialized_call)(void);

    /* If there is one, it comes before each counted call while shim.has_batches. */
    void (*run_batches)(Call *call);

    /* The same for a rank that waits outside MPI. */
    void (*run_overdue_batches)(void);

    /* If there is one, it is told that shim.status->raised has been set. */
    void (*exception)(void);

    /* This process is a forked child of the rank. */
    void (*forked)(void);
} Backend;

SHARED const Backend shim_backend_mpich, shim_backend_openmpi, shim_backend_abi;

#endif
