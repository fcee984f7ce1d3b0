#include "librecord/os/clock.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libshim/os/answer.h"
#include "libshim/os/clock.h"
#include "libshim/os/cycles.h"
#include "libshim/core/process.h"
#include "libshim/os/machine.h"

enum { BACKLOG_SIZE = 16 << 20, SERIES_PER_THREAD = 8, YIELDS = 50 };

/* In the backlog, a reading is a byte that says whether its event is new, then the event if so,
 * then the value and the blob. */
enum { MOST_PER_READING = 1 + sizeof(Event) + VARINT_MAX + MODEL_MAX_BLOB };

static struct {
    struct {
        uint8_t *start, *end;
        Event latest;
        bool overflowed, is_abandoned;
    } backlog;
    Writer *volatile writer; /* a signal handler may clear it */
    atomic_bool is_closed;

    /* Unlike a mutex, this lock says at every instruction who holds it. */
    ShimThread *_Atomic holder;
} clocks;

/* A yield does not let a holder of lower priority run. libc's sleeps can be cancelled. */
static void lock_if_shared(void)
{
    if (LIKELY(!shim.has_threads))
        return;
    for (uint64_t tries = 0;
         !atomic_compare_exchange_strong(&clocks.holder, &(ShimThread *){0}, &shim_thread);)
        if (tries++ < YIELDS)
            sched_yield();
        else
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
}

static void unlock_if_shared(void)
{
    if (UNLIKELY(atomic_load_explicit(&clocks.holder, memory_order_relaxed) == &shim_thread))
        atomic_store_explicit(&clocks.holder, NULL, memory_order_release);
}

static void warn_of_jump(void)
{
    base_remark("warning: a signal handler jumped out of a read of the clock; later reads are not "
                "recorded, so a replay may differ");
}

static Stream *stream_for(Writer *writer, const Event *event)
{
    return &writer->streams[event->call == SOURCE_ANSWER ? STREAM_ANSWERS : STREAM_CLOCKS];
}

static void stop_logging(void)
{
    clocks.is_closed = shim_clock_is_off = true;
    shim_answers_are_on = false;
}

static size_t blob_size(const Event *event)
{
    return event->flags & FLAG_BLOB ? (size_t)event->bytes : 0;
}

/* The caller may be an allocator or a signal handler, so this does not use malloc. */
static bool backlog_has_room(void)
{
    if (!clocks.backlog.start) {
        void *memory = mmap(NULL, BACKLOG_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        clocks.backlog.start = clocks.backlog.end = memory == MAP_FAILED ? NULL : memory;
    }
    clocks.backlog.overflowed |=
        !clocks.backlog.start ||
        clocks.backlog.end - clocks.backlog.start > BACKLOG_SIZE - MOST_PER_READING;
    return !clocks.backlog.overflowed;
}

static void backlog_add(const PackedReading *packed)
{
    const Event *event = &packed->event;
    uint8_t *out = clocks.backlog.end;
    bool is_new = !format_event_equal(event, &clocks.backlog.latest);
    *out++ = is_new;
    if (is_new)
        out = mempcpy(out, event, sizeof *event);
    out = base_varint_put(out, packed->value);
    clocks.backlog.end = mempcpy(out, packed->blob, blob_size(event));
    clocks.backlog.latest = *event;
}

static void backlog_move(Writer *to)
{
    Event event = {0};
    for (Bytes in = {clocks.backlog.start, clocks.backlog.end, false}; in.at < in.end;) {
        if (base_byte_get(&in)) {
            memcpy(&event, in.at, sizeof event);
            in.at += sizeof event;
        }
        uint64_t value = base_varint_get(&in);
        if (!shim_clock_is_off || event.call == SOURCE_ANSWER)
            format_stream_append_with(stream_for(to, &event), event, value, in.at);
        in.at += blob_size(&event);
    }
    if (clocks.backlog.is_abandoned)
        warn_of_jump();
    if (clocks.backlog.overflowed)
        base_remark("warning: before MPI_Init, the program read more clocks and entropy than the "
                    "%d MiB that are kept, so a replay may differ",
                    BACKLOG_SIZE >> 20);
}

static _Thread_local Reading latest_readings[SERIES_PER_THREAD];

/* The thread's latest reading in this series, or NULL. */
static inline Reading *known_latest(const Series *series)
{
    for (int i = 0; i < SERIES_PER_THREAD; i++)
        if (format_series_equal(&latest_readings[i].series, series))
            return &latest_readings[i];
    return NULL;
}

/* The same, or else one that may be replaced. */
static Reading *latest_of(const Series *series)
{
    static _Thread_local unsigned next;
    Reading *latest = known_latest(series);
    return latest ? latest : &latest_readings[next++ % SERIES_PER_THREAD];
}

void shim_side_read(Reading *reading, bool is_housekeeping)
{
    if (is_housekeeping)
        return;
    lock_if_shared();
    Writer *to = clocks.writer;
    if (LIKELY(to) || (!clocks.is_closed && backlog_has_room())) {
        PackedReading packed;
        format_reading_pack(latest_of(&reading->series), reading, &packed);
        if (LIKELY(to))
            format_stream_append_with(stream_for(to, &packed.event), packed.event, packed.value,
                                      packed.blob);
        else
            backlog_add(&packed);
    }
    unlock_if_shared();
}

/* The first reading of a series and a change of processor take memset and memcpy. */
bool shim_side_read_cycles_quickly(int64_t count, int64_t processor)
{
    Series series = {shim_thread.name, SOURCE_CYCLES, 0};
    Reading *latest = known_latest(&series);
    if (!latest || latest->fields[CYCLES_PROCESSOR] != processor ||
        (shim.has_threads &&
         !atomic_compare_exchange_strong(&clocks.holder, &(ShimThread *){0}, &shim_thread)))
        return false;
    Writer *to = clocks.writer;
    bool is_quick = to && format_stream_has_room(&to->streams[STREAM_CLOCKS], 0);
    if (LIKELY(is_quick)) {
        uint64_t calls = shim_thread.anchor - latest->anchor;
        uint64_t cycles = (uint64_t)count - (uint64_t)latest->fields[CYCLES_COUNT];
        latest->anchor = shim_thread.anchor;
        latest->fields[CYCLES_COUNT] = count;
        format_stream_append_in_room(&to->streams[STREAM_CLOCKS],
                                     format_reading_event(&series, calls, FLAG_VALUE | FLAG_BLOB),
                                     base_zigzag(cycles));
    }
    unlock_if_shared();
    return is_quick;
}

/* Later readings would be stored as differences from one that may be missing. */
void shim_side_abandon_read(void)
{
    if (clocks.holder != &shim_thread)
        lock_if_shared();
    if (clocks.writer) {
        format_writer_recover(clocks.writer);
        warn_of_jump();
    }
    clocks.backlog.is_abandoned = true;
    clocks.writer = NULL;
    stop_logging();
    unlock_if_shared();
}

const struct timespec *shim_side_deadline(clockid_t clock, const struct timespec *deadline,
                                          struct timespec *room, const void *caller)
{
    (void)clock;
    (void)room;
    (void)caller;
    return deadline;
}

void record_clock_open(Writer *to)
{
    lock_if_shared();
    if (to)
        backlog_move(to);
    if (clocks.backlog.start)
        munmap(clocks.backlog.start, BACKLOG_SIZE);
    clocks.backlog.start = clocks.backlog.end = NULL;
    clocks.writer = clocks.backlog.is_abandoned ? NULL : to;
    if (!clocks.writer)
        stop_logging();
    unlock_if_shared();
}

/* A signal handler may call exit in the middle of a read, when the lock is this thread's; or of
 * a call that is sealing a block, which the lock's holder may be waiting for. */
void record_clock_close(void)
{
    stop_logging();
    if (!shim_thread.in_clock && !shim_thread.call)
        record_clock_open(NULL);
}

/* The thread that held the lock is not in the child. */
static void on_fork(void)
{
    clocks.holder = NULL;
    if (clocks.writer)
        stop_logging();
}

void shim_side_answers_start(void)
{
    shim_answers_are_on = !clocks.is_closed && !shim_process_is_descendant();
}

static __attribute__((constructor)) void start_logging(void)
{
    shim_side_answers_start();
    if (shim_process_is_descendant())
        stop_logging();
    if (!base_variable_flag(VARIABLE_CLOCKS, true))
        shim_clock_is_off = true;
    pthread_atfork(NULL, NULL, on_fork);
}
