/* The handlers of a rank that runs alone. Every counted call is answered from its note. */
#ifndef LIBREPLAY_SOLO_MPI_SERVE_H
#define LIBREPLAY_SOLO_MPI_SERVE_H

#include "libreplay/extract/mpi/visit.h"
#include "libreplay/solo/log.h"

int solo_serve(Call *call);
int solo_query(Call *call);

int solo_init(Call *call);
int solo_abort(Call *call);
void solo_ending(bool certain);
void solo_raise(void);

/* For a call that comes after the last note. */
_Noreturn void solo_overrun(const Visit *visit);

/* Stops the rank, saying that the next note is not for what it does: `replayed`, or its ending if
 * that is NULL. */
_Noreturn void solo_diverge(const Envelope *replayed);

#endif
