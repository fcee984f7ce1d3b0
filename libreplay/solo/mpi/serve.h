/* The handlers of a rank that runs alone. There is nobody to talk to, so every counted call is
 * checked against the extract's next note, and given the results and the data that the note lists.
 * handles.h makes the MPI objects that the call would have made. */
#ifndef LIBREPLAY_SOLO_MPI_SERVE_H
#define LIBREPLAY_SOLO_MPI_SERVE_H

#include "libreplay/extract/mpi/frame.h"
#include "libreplay/solo/log.h"

int solo_serve(Call *call);
int solo_query(Call *call);
int solo_window_map(Call *call);

int solo_init(Call *call);
int solo_abort(Call *call);
void solo_ending(bool certain);
void solo_raise(void);

/* For a call that comes after the last note. */
_Noreturn void solo_overrun(const CallFrame *frame);

/* Stops the rank, saying that the next note is not for what it does: `replayed`, or its ending if
 * that is NULL. */
_Noreturn void solo_diverge(const Envelope *replayed);

#endif
