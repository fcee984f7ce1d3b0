/* Where the threads' events are kept until they are sealed (libformat/lane.h).
 *
 * Before MPI_Init there is no tail. Lanes are then private memory, and full ones go into a backlog.
 * Opening moves them while their threads run, so until then each commit takes its log's own lock.
 */
#ifndef LIBRECORD_OS_LANES_H
#define LIBRECORD_OS_LANES_H

#include "libformat/sync.h"
#include "libformat/writer.h"

typedef struct ThreadLog {
    Lane *lane;
    uint64_t steps;
    size_t used; /* of the lane */
    SyncCoder coder;
    atomic_bool is_locked;
    struct ThreadLog *next, *next_spare;
} ThreadLog;

typedef enum { LANES_EARLY, LANES_OPEN, LANES_CLOSED } LanesState;

extern __attribute__((visibility("hidden"))) _Atomic LanesState record_lanes_state;

/* A lock for a few instructions. */
void record_spin_lock(atomic_bool *lock);

static inline void record_spin_unlock(atomic_bool *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

/* For a thread's beginning and its end. NULL once the lanes are closed. */
ThreadLog *record_lanes_take(SyncSeries series, uint64_t thread);
void record_lanes_return(ThreadLog *log);

/* Seals the lane if fewer than `events` more may fit. */
void record_lanes_make_room(ThreadLog *log, size_t events);

/* Ends the thread's next step, with an event for which there is room, or with NULL. */
void record_lanes_commit(ThreadLog *log, const SyncEvent *event);

/* The same with no event, while the lanes are open. */
static inline void record_lanes_count(ThreadLog *log)
{
    __atomic_store_n(&log->lane->head.steps, ++log->steps, __ATOMIC_RELEASE);
}

/* From now on, lanes are in the writer's tail. */
void record_lanes_open(Writer *writer);

/* Seals all lanes, before the writer is closed. `own` is the log of the thread that ends the
 * process, or NULL. */
void record_lanes_close(ThreadLog *own);

#endif
