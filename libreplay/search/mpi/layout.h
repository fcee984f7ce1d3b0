/* Between an address and an offset in a message's data, which has no gaps.
 *
 * No datatype is taken apart. MPI itself packs or unpacks marks in an empty stand-in for the
 * buffer, so every constructor works. Of the stand-in, only the pages with data cost anything.
 */
#ifndef LIBREPLAY_SEARCH_MPI_LAYOUT_H
#define LIBREPLAY_SEARCH_MPI_LAYOUT_H

#include "libcontrol/search.h"
#include "libshim/mpi/message.h"

/* Whether the message holds some of the watched cell. If so, sets the `skip` and `size` of `write`
 * to the first run of such bytes, and *offset to where that begins. */
bool search_layout_find_cell(const Message *message, Write *write, uint64_t *offset);

/* The address of the byte at `offset`, or 0. Cuts *size down to the bytes that follow it there. */
Word search_layout_find_address(const Message *message, uint64_t offset, size_t *size);

#endif
