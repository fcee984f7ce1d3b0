/* Lets heavier tools look on during a replay, where they can no longer disturb the order.
 *
 * The callbacks run inside the interposed call, under the lock if there are threads, so the MPI
 * calls that they make through REAL are not seen. Any of them may be NULL.
 */
#ifndef LIBREPLAY_OBSERVER_H
#define LIBREPLAY_OBSERVER_H

#include "libformat/event.h"
#include "libreplay/state.h"

#define POSITION_FOLDED UINT64_MAX

struct Observer {
    /* MPI is up and `replayer` is open. Returns whether to go on observing. The Init call that
     * led here has no `begin`, but it has its event and its `end`. */
    bool (*start)(void);

    /* Around each counted call. One that the rank dies or parks in has no `end`. */
    void (*begin)(Call *call);
    void (*end)(Call *call, int result);

    /* Each event of STREAM_CALLS as it is used up, and each send that the record only folded.
     * Bookkeeping events (matches, threads, warnings) come as soon as the one before them is used.
     */
    void (*event)(const Event *event, uint64_t position);

    /* The rank exits, parks, fails or diverges. Called once, perhaps by a signal handler. */
    void (*finish)(void);

    Observer *next;
};

/* Call from a constructor. One in a backend runs once for each family of MPI, so its `start` must
 * check that shim.backend is its own. */
void replay_observer_add(Observer *observer);

void replay_observers_start(void);
void replay_observers_begin(Call *call);
void replay_observers_end(Call *call, int result);
void replay_observers_event(const Event *event, uint64_t position);
void replay_observers_finish(void);

#endif
