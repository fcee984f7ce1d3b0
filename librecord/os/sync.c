/* The latest step on each object is in a table of fixed size, by the object's address.
 *
 * An object keeps the cell that it first claims, and then its own lock guards that. Objects that
 * find no cell share the other half of one. That only orders more than need be, since any step that
 * is in the table has really come before. For the same reason nothing is done when an object is
 * destroyed.
 *
 * A step is committed before the table shows it, so no event refers to a step that a kill has lost.
 */
#include "librecord/os/sync.h"

#include "libbase/table.h"
#include "libbase/variables.h"
#include "librecord/os/lanes.h"
#include "libshim/core/process.h"
#include "libshim/os/sync.h"

enum { CELL_BITS = 16, PROBES = 4 };

typedef struct {
    _Atomic uint64_t thread, step;
} Latest;

typedef struct {
    _Alignas(64) const void *_Atomic object;
    Latest own, shared;
    atomic_bool is_locked;
} Cell;

typedef struct {
    Cell *cell;
    Latest *latest;
} Place;

struct SyncThread {
    ThreadLog *log; /* that of the output is taken at its first step */
    Cell *locked;   /* between the beginning and the end of an atomic step */

    /* Steps of others that this thread is known to have come after. */
    struct {
        uint64_t thread, step;
    } passed[SYNC_OTHERS];
};

static Cell cells[SYNC_SERIES][1 << CELL_BITS];
static _Thread_local SyncThread series[SYNC_SERIES];

#define PEEK(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define POKE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

static inline size_t home_of(const void *object)
{
    return (Word)object * 0x9e3779b97f4a7c15U >> (64 - CELL_BITS);
}

static Place place_of(const SyncStep *step)
{
    const void *object = step->object;
    if (!object)
        return (Place){0};
    Cell *table = cells[step->series];
    size_t home = home_of(object);
    for (size_t i = 0; i < PROBES; i++) {
        Cell *cell = &table[home ^ i];
        const void *found = PEEK(cell->object);
        if ((!found && atomic_compare_exchange_strong(&cell->object, &found, object)) ||
            found == object)
            return (Place){cell, &cell->own};
    }
    return (Place){&table[home], &table[home].shared};
}

bool shim_side_sync_may_skip_begin(void)
{
    return record_lanes_state == LANES_OPEN;
}

bool shim_side_sync_end_quickly(const void *object)
{
    Cell *cell = &cells[SERIES_MAIN][home_of(object)];
    if (PEEK(cell->object) != object || PEEK(cell->own.thread) != shim_thread.name)
        return false;
    ThreadLog *log = series[SERIES_MAIN].log;
    record_lanes_count(log);
    POKE(cell->own.step, log->steps);
    return true;
}

/* A lane is best sealed before the thread holds the object. */
bool shim_side_sync_begin(SyncStep *step)
{
    SyncThread *own = &series[step->series];
    if (!own->log && !(own->log = record_lanes_take(step->series, shim_thread.name)))
        return false;
    record_lanes_make_room(own->log, 4);
    if (step->mode == SYNC_ATOMIC && step->object) {
        own->locked = place_of(step).cell;
        record_spin_lock(&own->locked->is_locked);
    }
    return false;
}

static void read_latest(SyncStep *step, const Latest *latest)
{
    step->other_step = PEEK(latest->step);
    step->other = step->other_step ? PEEK(latest->thread) : SYNC_NOBODY;
}

bool shim_side_sync_find_holder(const void *object, uint64_t *thread)
{
    for (size_t i = 0; i < (size_t)SYNC_SERIES * PROBES && object; i++) {
        const Cell *cell = &cells[i / PROBES][home_of(object) ^ i % PROBES];
        if (PEEK(cell->object) == object && PEEK(cell->own.step)) {
            *thread = PEEK(cell->own.thread);
            return true;
        }
    }
    return false;
}

static bool is_news(SyncThread *own, const SyncStep *step)
{
    if (step->other == SYNC_NOBODY || step->other == shim_thread.name)
        return false;
    __auto_type passed = &own->passed[step->other % SYNC_OTHERS];
    if (passed->thread == step->other && passed->step >= step->other_step)
        return false;
    passed->thread = step->other;
    passed->step = step->other_step;
    return true;
}

void shim_side_sync_end(SyncStep *step)
{
    SyncThread *own = &series[step->series];
    if (!own->log)
        return;
    record_lanes_make_room(own->log, 1);
    Place place = place_of(step);
    if (place.cell && !own->locked &&
        (step->mode != SYNC_EXCLUSIVE || place.latest != &place.cell->own)) {
        own->locked = place.cell;
        record_spin_lock(&place.cell->is_locked);
    }
    read_latest(step, place.cell ? place.latest : &(Latest){0});
    SyncEvent event = {own->log->steps + 1, step->kind, step->other,
                       is_news(own, step) ? step->other_step : 0, step->value};
    record_lanes_commit(own->log, event.other_step || event.value ? &event : NULL);
    if (place.cell && step->mode != SYNC_FOLLOWING) {
        POKE(place.latest->thread, shim_thread.name);
        POKE(place.latest->step, event.step);
    }
    if (own->locked)
        record_spin_unlock(&own->locked->is_locked);
    own->locked = NULL;
}

uint64_t shim_sync_steps(void)
{
    const ThreadLog *log = series[SERIES_MAIN].log;
    return log ? log->steps : 0;
}

bool record_sync_is_wanted(void)
{
    return record_lanes_state != LANES_CLOSED && base_variable_flag(VARIABLE_THREADS, true);
}

/* The threads that hold the lanes' locks are not in the child. */
static void on_fork(void)
{
    record_lanes_state = LANES_CLOSED;
}

SyncThread *shim_side_sync_thread_begin(void)
{
    if (!shim.has_steps && (!record_sync_is_wanted() ||
                            (record_lanes_state == LANES_EARLY && shim_process_is_descendant())))
        return NULL;
    if (!shim.has_steps)
        pthread_atfork(NULL, NULL, on_fork);
    series[SERIES_MAIN].log = record_lanes_take(SERIES_MAIN, shim_thread.name);
    return series[SERIES_MAIN].log ? series : NULL;
}

void shim_side_sync_thread_end(void)
{
    for (SyncThread *own = series; own < series + SYNC_SERIES; own++) {
        if (own->log)
            record_lanes_return(own->log);
        own->log = NULL;
    }
}

/* A thread that has crashed in the middle of a step may hold the lanes' locks. */
void record_sync_open(Writer *writer)
{
    pthread_atfork(NULL, NULL, on_fork);
    if (shim_thread.in_step)
        record_lanes_state = LANES_CLOSED;
    else
        record_lanes_open(writer);
}

void record_sync_close(void)
{
    shim_thread.sync = NULL;
    record_lanes_close(series[SERIES_MAIN].log);
}

bool shim_sync_is_replayed(void)
{
    return false;
}

bool shim_sync_peek(SyncKind kind, uint64_t *value)
{
    (void)kind;
    (void)value;
    return false;
}

void shim_sync_idle(const SyncStep *step)
{
    (void)step;
}

void shim_sync_depart(const void *caller, const char *why)
{
    (void)caller;
    (void)why;
}

void shim_sync_diverge(const void *caller, const char *why)
{
    (void)caller;
    base_fatal("a thread %s", why);
}
