/* The handles that the program holds when it runs alone.
 *
 * Each is a real object of a one-process MPI, so that language bindings can convert it and it can
 * carry attributes, a name and an error handler. Nothing is ever sent through it.
 */
#ifndef LIBREPLAY_SOLO_MPI_STANDIN_H
#define LIBREPLAY_SOLO_MPI_STANDIN_H

#include "libreplay/extract/mpi/visit.h"

/* Before the call's note is read: runs what this process has to do for real, which may run the
 * program's callbacks. Returns MPI's result. */
int solo_standin_prepare(Call *call);

/* After it: makes and frees the handles that the note calls for. */
void solo_standin_finish(const Visit *visit, int result);

/* Runs MPI_Win_get_attr. */
int solo_standin_window_attribute(Call *call);

#endif
