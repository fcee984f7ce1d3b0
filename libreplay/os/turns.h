/* How the threads of a replay wait for each other's steps, and notice that a wait is in vain.
 *
 * A thread that waits sleeps on a futex of the thread that it waits for. Now and then it looks
 * whether the rank is stuck: no step or MPI call has been made, no thread is in MPI, and either all
 * are blocked or the wait has lasted far longer than the whole recorded run.
 */
#ifndef LIBREPLAY_OS_TURNS_H
#define LIBREPLAY_OS_TURNS_H

#include <stdatomic.h>

#include "libformat/reader.h"
#include "libshim/core/thread.h"

/* How far one recorded thread has got. */
typedef struct {
    _Alignas(64) _Atomic uint64_t steps; /* UINT64_MAX once it will take no more in order */
    _Atomic uint64_t wanted;             /* the least that some waiter needs, or 0 */
    _Atomic uint32_t wakings;
} Progress;

void replay_turns_wake(Progress *progress);

/* With no fence, a waiter that has just come may be missed. Its first sleep is short for that. */
static inline void replay_turns_publish(Progress *progress, uint64_t steps)
{
    atomic_store_explicit(&progress->steps, steps, memory_order_release);
    uint64_t wanted = atomic_load_explicit(&progress->wanted, memory_order_relaxed);
    if (UNLIKELY(wanted - 1 < steps))
        replay_turns_wake(progress);
}

/* Spins for a moment, if every thread has a processor. True if the step has come. */
bool replay_turns_spin(const Progress *progress, uint64_t step);

/* Sleeps for a while at most, or until `is_free` is set and the waiters are woken. True if the step
 * has come. `tries` counts from 0. */
bool replay_turns_sleep(Progress *progress, uint64_t step, uint64_t tries,
                        const atomic_bool *is_free);

/* Call for the record, and for each thread that lives. */
void replay_turns_open(const RankFile *file);
void replay_turns_add_thread(const Progress *progress, const Progress *output);
void replay_turns_remove_thread(void);

/* Whether this is the only thread that lives. */
bool replay_turns_is_alone(void);

/* For a thread that waits for another in a loop, on each round. */
bool replay_turns_are_stuck(void);

#endif
