/* Decides when the threads of a serial run (libshim/serial/baton.h) take turns, and logs that.
 *
 * A thread keeps the baton for a slice of time, or until it blocks or spins. It also gives way at
 * random before a store, with a chance that falls with each visit to that instruction. So rare code
 * is tried as hard as a hot loop, and a long run has few more turns than a short one.
 */
#ifndef LIBRECORD_OS_SERIAL_H
#define LIBRECORD_OS_SERIAL_H

#include "libshim/core/call.h"

/* A thread is about to store to `address`, at the instruction `place`. */
typedef struct {
    const void *place;
    Word address;
    bool follows_load;
} SerialStore;

/* Chaos keeps threads away from the baton for longer. */
typedef struct {
    /* Runs with the baton, at a site's first visits. Returns whether `hold` is to follow. */
    bool (*wants)(const SerialStore *store);
    void (*hold)(const SerialStore *store); /* runs without it */
} SerialSteering;

void record_serial_steer(const SerialSteering *steering, uint64_t seed);

#endif
