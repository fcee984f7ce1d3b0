#include "librecord/os/lanes.h"

#include <string.h>
#include <sys/mman.h>

#include "libbase/kernel.h"
#include "libbase/table.h"

enum { BACKLOG_LANES = 2048, SPINS = 100, YIELDS = 150, NAP_NANOSECONDS = 50000 };

_Atomic LanesState record_lanes_state;

/* The lock covers all of this, and every change to a lane but a commit. */
static struct {
    pthread_mutex_t lock;
    Writer *writer;
    ThreadLog *logs, *spares;
    Lane *batch;
    Lane *backlog;
    size_t backlog_count;
    bool has_overflowed;
} lanes;

/* A yield does not let a holder of lower priority run. */
void record_spin_lock(atomic_bool *lock)
{
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                             atomic_exchange_explicit(lock, true, memory_order_acquire);
         tries++) {
        if (tries >= YIELDS)
            KERNEL(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        else if (tries >= SPINS)
            KERNEL(sched_yield, 0);
    }
}

static void store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static void set_state(Lane *lane, PieceState state)
{
    __atomic_store_n(&lane->head.state, state, __ATOMIC_RELEASE);
}

static void stop_if_writer_has(void)
{
    if (lanes.writer->stopped)
        record_lanes_state = LANES_CLOSED;
}

static void write_block(const Lane *lane)
{
    Column pieces = format_lane_pieces(lane);
    if (pieces.size == 0 || record_lanes_state == LANES_CLOSED)
        return;
    if (lanes.writer) {
        format_writer_add_block(lanes.writer, BLOCK_THREADS, pieces);
        stop_if_writer_has();
    } else if (lanes.backlog_count < BACKLOG_LANES) {
        if (!lanes.backlog)
            lanes.backlog = base_pages(BACKLOG_LANES * sizeof(Lane));
        lanes.backlog[lanes.backlog_count++] = *lane;
    } else {
        lanes.has_overflowed = true;
        record_lanes_state = LANES_CLOSED;
    }
}

/* A lane that could not be written stays as it is, for the tail is then the record's end. */
static bool seal(Lane *lane)
{
    write_block(lane);
    if (record_lanes_state == LANES_CLOSED)
        return false;
    store(&lane->head.start, lane->head.end);
    return true;
}

static Lane *new_lane(void)
{
    Lane *lane = lanes.writer ? format_writer_add_lane(lanes.writer) : NULL;
    if (lanes.writer)
        stop_if_writer_has();
    return lane ? lane : base_pages(sizeof *lane);
}

static void fill(Lane *lane, PieceHead head, const uint8_t *bytes)
{
    PieceState state = head.state;
    head.state = PIECE_NONE;
    lane->head = head;
    if (bytes)
        memcpy(lane->bytes, bytes, format_lane_used(lane));
    set_state(lane, state);
}

ThreadLog *record_lanes_take(SyncSeries series, uint64_t thread)
{
    if (record_lanes_state == LANES_CLOSED)
        return NULL;
    pthread_mutex_lock(&lanes.lock);
    if (!lanes.batch)
        fill(lanes.batch = new_lane(), (PieceHead){.state = PIECE_BATCH}, NULL);
    ThreadLog *log = lanes.spares;
    if (log) {
        lanes.spares = log->next_spare;
    } else {
        log = base_pages(sizeof *log);
        *log = (ThreadLog){.lane = new_lane(), .next = lanes.logs};
        lanes.logs = log;
    }
    *log = (ThreadLog){.lane = log->lane, .next = log->next};
    fill(log->lane, (PieceHead){.state = PIECE_LIVE, .series = series, .thread = thread}, NULL);
    pthread_mutex_unlock(&lanes.lock);
    return log;
}

/* The lane's thread may be committing meanwhile: a step must not be counted without its event. */
static void add_to_batch(const Lane *lane)
{
    PieceHead head = {lane->head.state,  lane->head.series,
                      lane->head.thread, __atomic_load_n(&lane->head.steps, __ATOMIC_ACQUIRE),
                      lane->head.start,  0};
    head.end = __atomic_load_n(&lane->head.end, __ATOMIC_ACQUIRE);
    size_t size = head.end - head.start;
    Lane *batch = lanes.batch;
    if (format_lane_used(batch) + sizeof head + size > sizeof batch->bytes && !seal(batch))
        return;
    memcpy(mempcpy(batch->bytes + format_lane_used(batch), &head, sizeof head), lane->bytes, size);
    store(&batch->head.end, batch->head.end + sizeof head + size);
}

void record_lanes_return(ThreadLog *log)
{
    pthread_mutex_lock(&lanes.lock);
    set_state(log->lane, PIECE_LAST);
    add_to_batch(log->lane);
    if (record_lanes_state != LANES_CLOSED) {
        set_state(log->lane, PIECE_NONE);
        log->next_spare = lanes.spares;
        lanes.spares = log;
    }
    pthread_mutex_unlock(&lanes.lock);
}

/* Any piece must fit into an empty batch. */
void record_lanes_make_room(ThreadLog *log, size_t events)
{
    if (LIKELY(log->used + events * SYNC_EVENT_MAX + sizeof(PieceHead) <= sizeof log->lane->bytes))
        return;
    pthread_mutex_lock(&lanes.lock);
    if (seal(log->lane))
        log->used = 0;
    pthread_mutex_unlock(&lanes.lock);
}

void record_lanes_commit(ThreadLog *log, const SyncEvent *event)
{
    LanesState state = record_lanes_state;
    if (UNLIKELY(state == LANES_CLOSED)) {
        log->steps++;
        return;
    }
    if (UNLIKELY(state == LANES_EARLY))
        record_spin_lock(&log->is_locked);
    if (event) {
        Lane *lane = log->lane;
        log->used =
            (size_t)(format_sync_encode(&log->coder, event, lane->bytes + log->used) - lane->bytes);
        store(&lane->head.end, lane->head.start + log->used);
    }
    record_lanes_count(log);
    if (UNLIKELY(state == LANES_EARLY))
        record_spin_unlock(&log->is_locked);
}

static Lane *move_to_tail(Lane *early)
{
    Lane *lane = new_lane();
    fill(lane, early->head, early->bytes);
    munmap(early, sizeof *early);
    return lane;
}

void record_lanes_open(Writer *writer)
{
    pthread_mutex_lock(&lanes.lock);
    if (lanes.has_overflowed)
        base_remark("warning: before MPI_Init, the program's threads logged more than the %d MiB "
                    "that are kept, so their order is not recorded",
                    BACKLOG_LANES * LANE_SIZE >> 20);
    lanes.writer = record_lanes_state == LANES_EARLY ? writer : NULL;
    for (size_t i = 0; i < lanes.backlog_count; i++)
        write_block(&lanes.backlog[i]);
    if (lanes.backlog)
        munmap(lanes.backlog, BACKLOG_LANES * sizeof(Lane));
    lanes.backlog = NULL;
    lanes.backlog_count = 0;
    if (lanes.writer && lanes.batch)
        lanes.batch = move_to_tail(lanes.batch);
    for (ThreadLog *log = lanes.logs; log && lanes.writer; log = log->next) {
        record_spin_lock(&log->is_locked);
        log->lane = move_to_tail(log->lane);
        record_spin_unlock(&log->is_locked);
    }
    atomic_compare_exchange_strong(&record_lanes_state, &(LanesState){LANES_EARLY}, LANES_OPEN);
    pthread_mutex_unlock(&lanes.lock);
}

void record_lanes_close(ThreadLog *own)
{
    if (record_lanes_state == LANES_CLOSED)
        return;
    pthread_mutex_lock(&lanes.lock);
    if (own)
        set_state(own->lane, PIECE_LAST);
    for (const ThreadLog *log = lanes.logs; log; log = log->next)
        if (log->lane->head.state != PIECE_NONE)
            add_to_batch(log->lane);
    if (lanes.batch)
        seal(lanes.batch);
    record_lanes_state = LANES_CLOSED;
    pthread_mutex_unlock(&lanes.lock);
}
