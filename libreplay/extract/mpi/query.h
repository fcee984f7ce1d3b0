/* Answers to local questions, such as a communicator's size.
 *
 * Each is a function of its arguments, so the extract holds every distinct one once, outside the
 * order of calls. Threads can ask at any time, and a rebuilt program can ask more or less often.
 * In a question, a handle stands as an identity that is the same on both sides.
 */
#ifndef LIBREPLAY_EXTRACT_MPI_QUERY_H
#define LIBREPLAY_EXTRACT_MPI_QUERY_H

#include "libreplay/extract/serialize.h"
#include "libshim/mpi/abi.h"

/* For serving: reads all the answers. */
void extract_query_load(void);

/* Runs a call of SHAPE_QUERY and stores its answer, or serves that. */
int extract_query(Call *call);

/* Gives a new communicator (role c) or window (role w) the next identity. */
void extract_identify(char role, Word handle);

/* After each successful call of SHAPE_INIT. */
void extract_query_open(const Call *call);

/* The result of a call, and the communicator whose error handler it has to run. */
int extract_result(Note *note, const Call *call, int result);

/* What a successful call gave through its roles F, V, x, K, L, Z, E and I. */
void extract_outputs(Note *note, Call *call);

#endif
