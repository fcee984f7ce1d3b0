/* The mutable state of a rank that replays with the whole job.
 *
 * Who: libreplay/ and libreplay/mpi/. Each member is written by the module that is named beside it,
 * and any of them may write to the slot. Observers only read. extract/ and solo/ never see it.
 *
 * Lock: that of libshim/core/thread.h. The hooks of idle.c run inside MPI without it, and write
 * only to the slot.
 *
 * Shared with the outside: `slot` and `finishing.slot` are shared mappings of the board, which the
 * mpirr command and a debugger also write; shim.status points into the first. A forked child must
 * leave them alone. `file` and `early_file` hold descriptors of the record, which is only read.
 *
 * Per thread, besides: idle.c's count of the library's tries.
 */
#ifndef LIBREPLAY_STATE_H
#define LIBREPLAY_STATE_H

#include "libbase/map.h"
#include "libcontrol/board.h"
#include "libformat/cursor.h"
#include "libformat/lookahead.h"
#include "libshim/core/call.h"

typedef struct Observer Observer;

typedef struct {
    /* log.c */
    const Event *head; /* the next event; NULL at the end */
    uint64_t polls_left;
    uint64_t thread; /* whose turn it is */
    Cursor *cursor;
    BoardSlot *slot; /* a private one if the replay is not supervised */
    bool supervised, verify, folding;
    bool rebuilt;                  /* the program is not the one that was recorded */
    uint64_t last_call, last_fold; /* as recorded; UINT64_MAX if the record has lost its end */
    Lookahead *lookahead;          /* for wildcards, and if `may_cancel` for all receives */
    bool may_cancel;
    const char *job_folder; /* job.c: these two are zero for a record of one job */
    bool is_earlier_job;
    RankFile file;

    /* log.c: the first rank that has not been seen to be finishing. */
    struct {
        int rank;
        BoardSlot *slot;
    } finishing;

    /* observer.c: those that look on, and those that have yet to be asked. */
    Observer *observers, *candidates;

    /* idle.c */
    struct {
        uint64_t spins, yields_before_naps;
        bool library_yields;
        _Atomic uint64_t progress, since, next_look; /* the rank's, and two times */
        unsigned (*ucx_progress)(void *worker);
    } idle;

    /* serialized.c. The cursor above cannot serve: it is ahead by any number of folded sends. */
    struct {
        Cursor *cursor;
        const Event *change; /* the next change of thread, at the call in the cursor's value */
        uint64_t thread;     /* that made the current call in the record */
    } serialized;

    RankFile early_file; /* guess.c: the record, for clocks that are read before MPI_Init */
    bool is_debugged;    /* stop.c */

    bool has_remarked_on_turn; /* mpi/expect.c */

    Map scouts; /* mpi/reduction.c: by thread */

    /* mpi/send.c */
    struct {
        int64_t patience; /* in microseconds */
        size_t backlog_limit;
        const void *callers[64]; /* mpi/ownership.h */
        bool is_under_memcheck;  /* which objects to comparing the hashes of unset bytes */
    } sends;

    Handler handlers[CALL_COUNT]; /* mpi/call.c: by call, once it has been made */
} Replayer;

SHARED Replayer replayer;

#endif
