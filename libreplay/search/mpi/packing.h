/* Follows a value through MPI_Pack and MPI_Unpack. */
#ifndef LIBREPLAY_SEARCH_MPI_PACKING_H
#define LIBREPLAY_SEARCH_MPI_PACKING_H

#include "libreplay/search/taps.h"

Word search_packing_tap(const Tap *tap, bool unpacks);

#endif
