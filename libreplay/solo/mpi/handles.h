/* The handles that the program holds when it runs alone.
 *
 * Each is a real object of a one-process MPI, so that language bindings can convert it and it can
 * carry attributes, a name and an error handler. Nothing is ever sent through it.
 */
#ifndef LIBREPLAY_SOLO_MPI_HANDLES_H
#define LIBREPLAY_SOLO_MPI_HANDLES_H

#include "libreplay/extract/mpi/frame.h"

/* Before the call's note is read: runs what this process has to do for real, which may run the
 * program's callbacks. Returns MPI's result. */
int solo_handles_prepare(Call *call);

/* After it: makes and frees the handles that the note calls for. */
void solo_handles_finish(const CallFrame *frame, int result);

/* Runs MPI_Win_get_attr. */
int solo_handles_window_attribute(Call *call);

#endif
