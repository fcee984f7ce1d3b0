/* The mutable state of a rank that runs alone. Its place in the extract is in ../extract/state.h.
 *
 * Who: libreplay/solo/ alone. Each member is written by the module that is named beside it, and any
 * of them may write to the slot.
 *
 * Lock: that of libshim/core/thread.h.
 *
 * Shared with the outside: `slot` is a shared mapping of the board, into which shim.status points;
 * a forked child must leave it alone. `file` and `early_file` hold descriptors of the extract,
 * which is only read. A debugger reads mpirr_solo_position, which log.c exports for that.
 */
#ifndef LIBREPLAY_SOLO_STATE_H
#define LIBREPLAY_SOLO_STATE_H

#include "libbase/map.h"
#include "libcontrol/board.h"
#include "libformat/extract.h"
#include "libshim/core/call.h"

typedef struct {
    /* log.c */
    RankFile file;       /* its status is that of the recorded rank */
    RankFile early_file; /* the same, for clocks that are read before MPI_Init */
    BoardSlot *slot;     /* a private one if the run is not supervised */
    bool supervised, rebuilt;
    SectionTotals totals; /* at the extract's end */

    /* pdb.c */
    bool is_in_pdb; /* and not in the program */

    /* mpi/handles.c */
    struct {
        Word *spares; /* generalized requests that never complete, to be used again and again */
        size_t spare_count, spare_capacity;
        Map programs_own;            /* the generalized requests that the program has made itself */
        Map windows;                 /* what each was to be, by the handle of the allocated one */
        uint8_t actions[CALL_COUNT]; /* what each call does for real, once that is known */
    } handles;
} Solo;

SHARED Solo solo;

#endif
