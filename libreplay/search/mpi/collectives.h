/* Whose data a collective puts where. Each function takes a call of SHAPE_COLLECTIVE or
 * SHAPE_PERSISTENT, and its communicator. */
#ifndef LIBREPLAY_SEARCH_MPI_COLLECTIVES_H
#define LIBREPLAY_SEARCH_MPI_COLLECTIVES_H

#include "libcontrol/search.h"
#include "libshim/mpi/message.h"

/* Whether the call gives the watched cell its value. If so, fills in what `write` says of the cell
 * and the sender, and the source moment's offset and tag. */
bool search_collectives_find_cell(Call *call, const HistoryComm *comm, Write *write);

/* The address of this rank's data for the moment's peer, as search_layout_find_address gives it. */
Word search_collectives_find_address(Call *call, const HistoryComm *comm, const Moment *moment,
                                     size_t *size);

#endif
