/* Holds data against what --verify kept of it (libshim/mpi/payload.h), and shows what differs. */
#ifndef LIBREPLAY_MPI_PAYLOAD_H
#define LIBREPLAY_MPI_PAYLOAD_H

#include "libshim/mpi/payload.h"

/* The head is `event`. Returns if the data is as recorded, or differs only as padding does; else
 * the rank has left the record. `type` is that of the data, and `subject` is such as "The payload".
 */
void replay_payload_check(const Event *event, const Payload *payload, MPI_Datatype type,
                          const char *subject);

#endif
