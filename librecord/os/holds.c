#include "librecord/os/holds.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "libbase/kernel.h"
#include "libbase/now.h"
#include "libbase/table.h"
#include "libcontrol/holds.h"
#include "librecord/os/serial.h"
#include "libshim/core/modules.h"
#include "libshim/core/stack.h"
#include "libshim/os/sync.h"

enum { PLACE_IN_PAGE = 0xfff, MOST_OBJECTS = 1 << 16, MOST_NOTES = 4096 };

/* Of the handovers between two sites, the first ones are noted, and any that is twice as slow. */
enum { FIRST_HANDOVERS = 2 };
enum { HANDOVER_COUNT, LONGEST_GAP };

typedef struct {
    Hold hold;
    const void *place;
    uint64_t time;
} Visit;

typedef struct {
    Visit first, last; /* of the thread that was there last, since another was */
    Visit held;        /* its place is NULL unless a hold waits to be overtaken */
} Object;

static struct {
    int rank;
    HoldDraw *draw;
    char *notes_path; /* or NULL */
    Hold *plan;
    size_t plan_count;
    Table visits;

    /* `lock` covers the rest. */
    atomic_flag lock;
    Table by_address, handovers;
    Object *objects;
    size_t object_count, note_count;
} holds;

static _Thread_local Visit current;

static void lock(void)
{
    while (atomic_flag_test_and_set(&holds.lock))
        KERNEL(sched_yield, 0);
}

static void unlock(void)
{
    atomic_flag_clear(&holds.lock);
}

typedef struct {
    NoteKind kind;
    Visit own, other;
} Noting;

static void find_place(const void *address, NotedPlace *place)
{
    Word bias;
    if (address && shim_module_find((Word)address, &place->module, &bias, &(ModuleKind){0}))
        place->address = (Word)address - bias;
}

/* The program may close any descriptor, so none stays open. */
static void write_note(void *context)
{
    const Noting *noting = context;
    const Hold *other = &noting->other.hold;
    ThreadNote note = {noting->own.hold, other->thread, noting->kind, .other_kind = other->kind};
    find_place(noting->own.place, &note.place);
    find_place(noting->other.place, &note.other_place);
    long fd =
        KERNEL(openat, AT_FDCWD, holds.notes_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    KERNEL(write, fd, &note, sizeof note);
    KERNEL(close, fd);
}

/* The lock is held. NULL if there are too many. */
static Object *object_at(Word address)
{
    uint64_t key = base_key(0, &address, sizeof address);
    TableSlot *slot = base_table_find(&holds.by_address, key);
    if (!slot && holds.object_count < MOST_OBJECTS) {
        slot = base_table_put(&holds.by_address, key, NULL);
        slot->values[0] = holds.object_count++;
    }
    return slot ? &holds.objects[slot->values[0]] : NULL;
}

static uint64_t key_of(const Hold *hold)
{
    return base_key(hold->thread, (uint16_t[]){hold->kind, hold->site}, sizeof(uint16_t[2]));
}

static bool is_worth_noting(const Visit *earlier, uint64_t gap)
{
    TableSlot *slot = base_table_put(
        &holds.handovers, base_key(key_of(&earlier->hold), &current.hold.site, sizeof(uint16_t)),
        NULL);
    bool is_worth =
        slot->values[HANDOVER_COUNT]++ < FIRST_HANDOVERS || gap > 2 * slot->values[LONGEST_GAP];
    if (is_worth && gap > slot->values[LONGEST_GAP])
        slot->values[LONGEST_GAP] = gap;
    return is_worth && holds.note_count++ < MOST_NOTES;
}

/* This thread has got the object. If it `takes` nothing there, it has only come too late. */
static void note_arrival(Word address, bool takes)
{
    Noting notings[3];
    size_t count = 0;
    current.time = base_now(CLOCK_MONOTONIC);
    lock();
    Object *object = object_at(address);
    bool is_new = object && (!object->last.place || object->last.hold.thread != shim_thread.name);
    if (object && takes && object->held.place && object->held.hold.thread != shim_thread.name) {
        notings[count++] = (Noting){NOTE_OVERTAKING, object->held, current};
        object->held.place = NULL;
    }
    for (int i = 0; is_new && object->last.place && i < 2; i++) {
        Visit earlier = i ? object->last : object->first;
        earlier.hold.nanoseconds = current.time > earlier.time ? current.time - earlier.time : 0;
        if ((!i || earlier.time != object->first.time) &&
            is_worth_noting(&earlier, earlier.hold.nanoseconds))
            notings[count++] = (Noting){NOTE_HANDOVER, earlier, current};
    }
    if (is_new)
        object->first = current;
    if (object)
        object->last = current;
    unlock();
    for (size_t i = 0; i < count; i++)
        shim_stack_run(write_note, &notings[i]);
}

/* Counts the visit, and returns whether the thread is to be held. */
static bool begin_visit(unsigned kind, const void *place)
{
    Hold *hold = &current.hold;
    current.place = place;
    *hold = (Hold){shim_thread.name, .rank = holds.rank, .kind = (uint16_t)kind,
                   .site = (Word)place & PLACE_IN_PAGE};
    hold->visit = ++base_table_put(&holds.visits, key_of(hold), NULL)->values[0];
    for (size_t i = 0; i < holds.plan_count; i++)
        if (control_hold_is_same(&holds.plan[i], hold))
            hold->nanoseconds = holds.plan[i].nanoseconds;
    if (holds.draw && !hold->nanoseconds)
        hold->nanoseconds = holds.draw(key_of(hold), hold->visit, kind != HOLD_STORE);
    return hold->nanoseconds;
}

static void mark_held(Word address, bool is_held)
{
    lock();
    Object *object = object_at(address);
    if (object && is_held)
        object->held = current;
    else if (object && object->held.hold.thread == shim_thread.name)
        object->held.place = NULL;
    unlock();
}

static void hold(Word address)
{
    if (holds.notes_path) {
        shim_stack_run(write_note, &(Noting){NOTE_HOLD, .own = current});
        mark_held(address, true);
    }
    struct timespec left = base_timespec((int64_t)current.hold.nanoseconds);
    while (KERNEL(nanosleep, &left, &left) == -EINTR)
        continue;
    if (holds.notes_path)
        mark_held(address, false);
}

/* An inline atomic has not saved the registers that libc may change. A thread with the baton would
 * hold up all others too. */
static bool is_steered(const SyncStep *step)
{
    static const bool kinds[SYNC_KINDS] = {
        [SYNC_MUTEX] = true,       [SYNC_SPIN] = true,      [SYNC_READ_LOCK] = true,
        [SYNC_WRITE_LOCK] = true,  [SYNC_SEMAPHORE] = true, [SYNC_POST] = true,
        [SYNC_SIGNAL] = true,      [SYNC_ONCE] = true,      [SYNC_CRITICAL] = true,
        [SYNC_OPENMP_LOCK] = true, [SYNC_CHUNK] = true,     [SYNC_SINGLE] = true,
        [SYNC_TASK_START] = true,  [SYNC_GIL] = true};
    return kinds[step->kind] && step->caller && !shim_thread.has_baton;
}

/* All chunks count as one object, and so do all tasks. */
static Word object_of(const SyncStep *step)
{
    bool is_work =
        step->kind == SYNC_CHUNK || step->kind == SYNC_SINGLE || step->kind == SYNC_TASK_START;
    return is_work ? step->kind : (Word)step->object;
}

static void before_step(SyncStep *step)
{
    if (is_steered(step) && begin_visit(step->kind, (const char *)step->caller - 1))
        hold(object_of(step));
}

static void after_step(SyncStep *step)
{
    if (holds.notes_path && is_steered(step) && object_of(step) &&
        current.place == (const char *)step->caller - 1)
        note_arrival(object_of(step), step->object || step->value);
}

static bool wants_store(const SerialStore *store)
{
    bool is_held = begin_visit(store->follows_load ? HOLD_UPDATE : HOLD_STORE, store->place);
    if (!is_held && holds.notes_path)
        note_arrival(store->address, true);
    return is_held;
}

static void hold_store(const SerialStore *store)
{
    hold(store->address);
}

static void read_plan(const char *dir)
{
    char *path = base_format(HOLDS_FILE_FORMAT, dir);
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    struct stat about = {0};
    if (KERNEL(fstat, fd, &about) == 0) {
        holds.plan_count = (size_t)about.st_size / sizeof(Hold);
        holds.plan = base_alloc(holds.plan_count + 1, sizeof(Hold));
        if (!base_read_at((int)fd, holds.plan, holds.plan_count * sizeof(Hold), 0))
            base_fatal("cannot read %s: %s", path, strerror(errno));
    }
    KERNEL(close, fd);
    free(path);
}

void record_holds_start(int rank, const char *dir, HoldDraw *draw, uint64_t seed)
{
    static SyncObserver observer = {.before = before_step, .after = after_step};
    static const SerialSteering steering = {wants_store, hold_store};
    if (!dir && !draw)
        return;
    holds.rank = rank;
    holds.draw = draw;
    if (dir) {
        read_plan(dir);
        holds.objects = base_pages(MOST_OBJECTS * sizeof(Object));
        holds.notes_path = base_format(NOTES_FILE_FORMAT, dir, rank);
    }
    shim_sync_observe(&observer);
    record_serial_steer(&steering, seed);
}
