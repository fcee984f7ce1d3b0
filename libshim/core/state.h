/* The mutable state of the shim's core.
 *
 * Each part of a preload keeps its state in one struct, which the state.h of its folder describes.
 * What is filled in once is in binding.h, and what belongs to one thread in thread.h.
 *
 * Who: any part may read it. A side sets `status`, `backend` and `queries_wanted` while the rank
 * starts; every other member is written by the module that is named beside it.
 *
 * Lock: that of thread.h. Dispatch reads `enabled` and the shortcuts before it has the lock, so
 * a shortcut that it has found may have been taken away since.
 *
 * Shared with the outside: `status` points into a shared mapping, the record's tail or the board.
 * A forked copy must point it elsewhere before it makes a call (Backend.forked).
 *
 * Per thread, besides: shim_lost_error_code, and the cache of modules.c.
 */
#ifndef LIBSHIM_CORE_STATE_H
#define LIBSHIM_CORE_STATE_H

#include <pthread.h>

#include "libbase/map.h"
#include "libformat/status.h"
#include "libshim/core/backend.h"

typedef struct {
    RankStatus *status;     /* never NULL */
    const Backend *backend; /* bind.c chooses it, and steering may wrap it */
    bool serialized;        /* mpi/world.c: the thread level is MPI_THREAD_SERIALIZED */
    bool queries_wanted;    /* until then, calls of SHAPE_QUERY go straight to the MPI library */
    bool threaded;          /* a side: calls are ordered as under MPI_THREAD_MULTIPLE */
    bool has_offered_help;  /* help.c */
    bool has_gate;          /* help.c: calls go through it from now on */
    /* mpi/plain.c: MPI's progress may run the program's code, which expects its own thread. */
    bool has_user_operation;
    bool has_batches; /* mpi/batch.c: accumulates wait, and the next call may have to run them */
    _Atomic bool has_threads; /* os/threads.c: the program has started one, at any thread level */
    uint8_t skips_flushes;    /* a side: a FlushSkipping (flush.h), as the record says */
    bool defers_handlers;     /* a side: see errhandlers.h; older records have their calls inside */
    pid_t rank_pid;           /* ending.c: 0 until the process is a rank */
    bool exits_abruptly;      /* ending.c: stdio is not to be flushed, nor the heap trusted */
    pid_t early_pid;          /* ending.c: the process, while it is watched before MPI_Init */
    void (*early_report)(void);

    /* dispatch.c */
    bool enabled;
    void (*deferred)(void);
    Handler shortcuts[CALL_COUNT][2]; /* by call and by_public_name; NULL if it must be checked */
    Handler handlers[CALL_COUNT];     /* of the calls that have a shortcut */
    Handler gated_shortcuts[CALL_COUNT]; /* what those lead to while there is a gate */
    RankStatus unrecorded; /* the status of a process that is not a rank, or not yet */

    /* flush.c */
    Map open_accesses; /* by window and target */

    /* serial/baton.c */
    bool is_serial;
    _Atomic bool is_serial_decided;

    /* thread.c */
    _Atomic uint32_t lock; /* a LockState */

    /* os/sync.c */
    _Atomic bool has_steps;       /* the program's threads take steps */
    _Atomic bool sees_every_step; /* some observer must */

    /* openmp/runtime.c */
    Word openmp_code, openmp_code_size; /* of libshim/openmp/entry.c, once a runtime is hooked */

    /* files/start.c */
    bool is_in_job;        /* the variables name a record or a tree */
    const char *tree_root; /* of the private tree, or NULL */

    /* process.c */
    char **arguments;
    char *start_dir;
    const char *record_dir;
    int first_slot; /* a side: where this job's slots begin on the board */

    /* lost_error.c */
    bool mpi_loses_errors; /* the program is then still given MPI_SUCCESS */
    void *lossy[CALL_COUNT];

    /* os/python.c, but python.c for the last. */
    struct {
        void (*dump)(void);      /* writes this thread's frames; NULL without Python */
        const void *interpreter; /* an address in its code */
        _Atomic bool is_dumping;
    } python;

    /* backtrace.c: libunwind's unw_backtrace, once it is loaded. */
    int (*unwind)(void **addresses, int capacity);
} Shim;

SHARED Shim shim;

/* Whether several threads may be calling MPI, one at a time by their own arrangement. */
static inline bool shim_threads_are_serialized(void)
{
    return shim.serialized && shim.has_threads && !shim.threaded;
}

#endif
