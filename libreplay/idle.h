/* How a replaying rank waits: it gives up the processor, since a replay often has more ranks than
 * cores, and it shows on the board that it is waiting. */
#ifndef LIBREPLAY_IDLE_H
#define LIBREPLAY_IDLE_H

#include "libshim/core/call.h"

/* Hooks into the MPI library's progress loop, where it has a place for that. */
void replay_idle_open(int ranks);

/* Call after each fruitless try; `tries` counts them from 1. Other threads may run meanwhile. */
void replay_idle(uint64_t tries);

/* Around a real call that may block. */
void replay_idle_enter_library(void);
void replay_idle_leave_library(void);

#endif
