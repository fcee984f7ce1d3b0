/* What a search makes of the taps (taps.h): allocations, copies and reads. */
#ifndef LIBREPLAY_SEARCH_COPIES_H
#define LIBREPLAY_SEARCH_COPIES_H

#include "libreplay/search/state.h"
#include "libreplay/search/taps.h"

void search_copies_open(void);

/* Counts a copy of the program's, and sets `moment` to it. False for one of MPI's or mpirr's. */
bool search_copies_count(const Tap *tap, size_t size, Moment *moment);

bool search_copies_is_awaited(const Moment *moment);

/* The tap has copied the cell's bytes that `write` names from `source`. */
void search_copies_note(const Tap *tap, Write write, Word source);

#endif
