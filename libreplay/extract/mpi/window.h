/* What other ranks put into this rank's windows.
 *
 * Invariant: after a call through which such a change can become visible, the memory of a window
 * holds the same bytes on both sides. Each keeps a copy of it as of the last such call, and the
 * extract has the differences.
 */
#ifndef LIBREPLAY_EXTRACT_MPI_WINDOW_H
#define LIBREPLAY_EXTRACT_MPI_WINDOW_H

#include "libreplay/extract/serialize.h"
#include "libshim/mpi/abi.h"

/* The window that a call is about, or 0. Call before it runs: it may free the window. */
Word extract_window_begin(Call *call);

/* After a call that succeeded. `heard_from_peer` is as in a CallFrame. */
void extract_window_exchange(Call *call, Word window, bool heard_from_peer);

#endif
