/* How a signal that the program handled is stored: as an answer (answer.h) of its thread's. */
#ifndef LIBFORMAT_SIGNAL_H
#define LIBFORMAT_SIGNAL_H

#include <stdint.h>

/* PHASE_RUNNING and PHASE_WAITING go up by PHASES_PER_WAIT with each wait since the last event. */
enum { PHASE_IN_CALL, PHASE_RETURNING, PHASE_RUNNING, PHASE_WAITING, PHASES_PER_WAIT = 2 };
#define PHASE_AT_EVENT UINT64_MAX

/* Places are in the order of these members. */
typedef struct {
    uint64_t anchor; /* the thread's latest MPI call: see ShimThread.anchor */
    uint64_t events; /* how many others it has had since */
    uint64_t phase;
} SignalPlace;

typedef struct {
    uint64_t serial; /* from 0 in each thread */
    SignalPlace place;
    uint32_t was_held;
    uint32_t timer;   /* which call of timer_create gave its value, from 1; or 0 */
    uint8_t info[48]; /* the part of siginfo_t that the kernel uses */
} SignalEntry;

/* Whether it is in the program's own code, at an instruction that cannot be found again. */
static inline int format_signal_place_is_loose(SignalPlace place)
{
    return place.phase >= PHASE_RUNNING && place.phase % PHASES_PER_WAIT == 0;
}

#endif
