#include "libreplay/os/sync.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "libbase/scratch.h"
#include "libbase/table.h"
#include "libformat/describe.h"
#include "libreplay/os/turns.h"
#include "libshim/core/modules.h"
#include "libshim/os/answer.h"
#include "libshim/os/sync.h"

/* Only the pages that are used cost anything. */
typedef struct {
    SyncCursor cursor;
    _Alignas(max_align_t) char scratch[8 * LANE_SIZE];
} Walk;

struct SyncThread {
    uint64_t steps;
    uint64_t stop; /* the next step that has an event or is the last; 0 if there is none */
    Progress *progress;
    const SyncStream *stream;
    SyncEvent next; /* its step is 0 after the last */
    Walk *walk;
    const void *caller; /* of the latest step that was not quick */
    bool is_free;
    Progress unrecorded;
};

static struct {
    SyncIndex index;
    Progress *progress; /* for each of the index's streams */
    Progress never;
    bool is_loaded, has_missed_start;
    atomic_bool is_free, is_ending;
    atomic_uint behind; /* threads that have steps left */

    BoardSlot *_Atomic slot;
    bool is_supervised;
    Departure departure;
    atomic_bool has_departed, is_described, is_reported;
} order;

static _Thread_local SyncThread own;

static void report(void)
{
    BoardSlot *slot = order.slot;
    if (!slot || !order.is_described || atomic_exchange(&order.is_reported, true))
        return;
    const Departure *departure = &order.departure;
    slot->departure = *departure;
    slot->caveats |= CAVEAT_ORDER;
    if (order.is_supervised)
        return;
    char place[sizeof departure->module.path + 32];
    snprintf(place, sizeof place, "%s+%#" PRIx64, departure->module.path, departure->address);
    control_board_remark_on_departure(departure, order.index.file->rank,
                                      departure->address ? place : NULL);
}

static void show_behind(void)
{
    BoardSlot *slot = order.slot;
    if (slot)
        slot->threads_behind = order.behind && !order.is_free;
}

static void set_all_free(void)
{
    order.is_free = true;
    for (size_t i = 0; i < order.index.count; i++)
        replay_turns_wake(&order.progress[i]);
    replay_turns_wake(&order.never);
    show_behind();
}

/* Only the first is described. The text finishes "thread main.1 ...". */
static PRINTF_LIKE(2) void note_departure(const void *caller, const char *format, ...)
{
    if (atomic_exchange(&order.has_departed, true))
        return;
    Departure *departure = &order.departure;
    departure->thread = shim_thread.name;
    Word bias;
    if (caller && shim_module_find((Word)caller - 1, &departure->module, &bias, &(ModuleKind){0}))
        departure->address = (Word)caller - 1 - bias;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(departure->text, sizeof departure->text, format, arguments);
    va_end(arguments);
    order.is_described = true;
    report();
}

void shim_sync_depart(const void *caller, const char *why)
{
    note_departure(caller, "%s", why);
    set_all_free();
}

void shim_sync_diverge(const void *caller, const char *why)
{
    (void)caller;
    char text[BOARD_REMARK_SIZE];
    snprintf(text, sizeof text, "Thread %s %s.",
             format_spell_thread(shim_thread.name, (char[THREAD_TEXT_SIZE]){0}), why);
    order.is_ending = true;
    shim_thread.sync = NULL;
    replay_sync_fail(text);
}

/* Reading a block must not be a cancellation point. */
static bool load_next(Walk *walk)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    base_scratch_lend(walk->scratch, sizeof walk->scratch);
    bool has_next = format_sync_next(&walk->cursor, &own.next);
    base_scratch_lend(NULL, 0);
    pthread_setcancelstate(cancel_state, NULL);
    return has_next;
}

static void advance(void)
{
    Walk *walk = own.walk;
    if (!walk || !(walk->cursor.left.at == walk->cursor.left.end
                       ? load_next(walk)
                       : format_sync_next(&walk->cursor, &own.next)))
        own.next.step = 0;
    if (walk && walk->cursor.corrupt)
        base_fatal("%s is corrupt: the order of its threads stops making sense",
                   order.index.file->path);
    own.stop = own.next.step ? own.next.step : own.stream->steps;
}

/* Nobody need wait for this thread any more. */
static void leave_order(void)
{
    if (own.steps < own.stream->steps && !own.is_free)
        order.behind--;
    show_behind();
    own.is_free = true;
    own.stop = 0;
    replay_turns_publish(own.progress, UINT64_MAX);
}

bool shim_sync_is_replayed(void)
{
    return own.stream && !own.is_free &&
           !atomic_load_explicit(&order.is_free, memory_order_relaxed);
}

static Progress *progress_of(const SyncStream *stream)
{
    return &order.progress[stream - order.index.streams];
}

/* Threads that were killed or deadlocked, and have got as far again, are not stuck. */
static bool is_stuck(void)
{
    const RankStatus *recorded = &order.index.file->status;
    bool was_killed =
        recorded->ending.kind == ENDING_NONE || recorded->ending.kind == ENDING_KILLED;
    const BoardSlot *slot = order.slot;
    return replay_turns_are_stuck() && !order.is_ending && !(slot && slot->state > BOARD_RUNNING) &&
           !(was_killed && !order.behind && shim.status->calls >= recorded->calls);
}

void shim_sync_idle(const SyncStep *step)
{
    if (!shim_sync_is_replayed() || !is_stuck())
        return;
    note_departure(step->caller, "was to %s, and waits in vain for another thread's part in that",
                   format_sync_text(step->kind));
    set_all_free();
}

/* False if the rank is stuck. */
static bool await(Progress *progress, uint64_t step)
{
    for (uint64_t tries = 0;
         !order.is_free && !replay_turns_sleep(progress, step, tries, &order.is_free); tries++)
        if (tries > 0 && is_stuck())
            return false;
    return true;
}

static void stay(SyncStep *step)
{
    shim_sync_block(step);
    if (!await(&order.never, 1))
        note_departure(step->caller, "was to %s, after the last of its %" PRIu64 " recorded steps",
                       format_sync_text(step->kind), own.steps);
    set_all_free();
    shim_sync_unblock(step);
}

static void overrun(SyncStep *step)
{
    const RankFile *file = order.index.file;
    if (own.stream->has_ended) {
        note_departure(step->caller,
                       "was to %s, but in the record it ended after %" PRIu64 " steps",
                       format_sync_text(step->kind), own.steps);
        leave_order();
    } else if (file->damage != DAMAGE_NONE || file->status.stopped_errno) {
        shim_sync_depart(step->caller, "has come to the end of what could be kept of its order");
    } else {
        stay(step);
    }
}

/* The lanes of a rank that exits are sealed one by one, so the other's step may be missing. */
static void await_other(SyncStep *step)
{
    const SyncStream *other = format_sync_find(&order.index, step->other);
    if (!other || other->steps < step->other_step) {
        leave_order();
        stay(step);
        return;
    }
    Progress *progress = progress_of(other);
    if (replay_turns_spin(progress, step->other_step))
        return;
    shim_sync_block(step);
    if (!await(progress, step->other_step)) {
        note_departure(
            step->caller,
            "was to %s after step %" PRIu64 " of thread %s, which has stopped at %" PRIu64,
            format_sync_text(step->kind), step->other_step,
            format_spell_thread(step->other, (char[THREAD_TEXT_SIZE]){0}), progress->steps);
        set_all_free();
    }
    shim_sync_unblock(step);
}

bool shim_side_sync_begin(SyncStep *step)
{
    own.caller = step->caller;
    if (!shim_sync_is_replayed())
        return false;
    bool has_event = own.next.step == own.steps + 1;
    if (own.steps == own.stream->steps) {
        overrun(step);
    } else if (has_event && own.next.kind != step->kind) {
        note_departure(step->caller, "was to %s, but in the record its step %" PRIu64 " was to %s",
                       format_sync_text(step->kind), own.next.step,
                       format_sync_text(own.next.kind));
        set_all_free();
    } else if (has_event && own.next.other_step) {
        step->other = own.next.other;
        step->other_step = own.next.other_step;
        await_other(step);
    }
    if (!shim_sync_is_replayed())
        return false;
    step->value = has_event ? own.next.value : 0;
    return true;
}

void shim_side_sync_end(SyncStep *step)
{
    (void)step;
    own.steps++;
    if (own.is_free)
        return;
    replay_turns_publish(own.progress, own.steps);
    if (own.steps == own.next.step)
        advance();
    if (own.steps == own.stream->steps) {
        order.behind--;
        show_behind();
    }
}

void shim_side_sync_block(SyncStep *step)
{
    (void)step;
}

/* An observer may want to peek at the step after this one. */
bool shim_side_sync_may_skip_begin(void)
{
    return own.steps + 2 < own.stop;
}

bool shim_side_sync_end_quickly(const void *object)
{
    (void)object;
    replay_turns_publish(own.progress, ++own.steps);
    return true;
}

uint64_t shim_sync_steps(void)
{
    return own.steps;
}

bool shim_sync_peek(SyncKind kind, uint64_t *value)
{
    bool is_next =
        shim_sync_is_replayed() && own.next.step == own.steps + 1 && own.next.kind == kind;
    if (is_next && value)
        *value = own.next.value;
    return is_next;
}

SyncThread *shim_side_sync_thread_begin(void)
{
    static const SyncStream none;
    if (!order.is_loaded)
        shim_side_answers_start();
    order.has_missed_start |= !order.is_loaded;
    if (!order.progress || order.has_missed_start)
        return NULL;
    const SyncStream *stream = format_sync_find(&order.index, shim_thread.name);
    own.stream = stream ? stream : &none;
    own.progress = stream ? progress_of(stream) : &own.unrecorded;
    if (own.stream->size) {
        own.walk = base_pages(sizeof *own.walk);
        own.walk->cursor.file = order.index.file;
        own.walk->cursor.stream = stream;
    }
    advance();
    replay_turns_add_thread(own.progress);
    return &own;
}

static void check_end(void)
{
    if (shim_sync_is_replayed() && own.steps < own.stream->steps)
        note_departure(own.caller, "has ended after %" PRIu64 " of its %" PRIu64 " recorded steps",
                       own.steps, own.stream->steps);
    leave_order();
}

void shim_side_sync_thread_end(void)
{
    check_end();
    replay_turns_remove_thread();
    if (own.walk)
        munmap(own.walk, sizeof *own.walk);
    own.walk = NULL;
}

void replay_sync_finish(bool is_certain)
{
    bool has_order = shim_thread.sync && !shim_thread.in_step;
    if (has_order && !is_certain && own.steps < own.stream->steps)
        return;
    if (has_order && is_certain) {
        shim_thread.sync = NULL;
        check_end();
    }
    for (size_t i = 0; i < order.index.count && shim.has_steps && !order.is_ending; i++) {
        const SyncStream *stream = &order.index.streams[i];
        if (stream->thread == shim_thread.name || await(progress_of(stream), stream->steps))
            continue;
        note_departure(NULL,
                       "ends the rank, and thread %s has taken %" PRIu64 " of its %" PRIu64
                       " recorded steps",
                       format_spell_thread(stream->thread, (char[THREAD_TEXT_SIZE]){0}),
                       progress_of(stream)->steps, stream->steps);
        set_all_free();
    }
    if (is_certain)
        order.is_ending = true;
}

/* With one thread that takes steps and no outcome to force, any number of steps will do. */
static bool has_anything_to_force(void)
{
    for (size_t i = 0; i < order.index.count; i++)
        if (order.index.streams[i].size)
            return true;
    return order.behind > 1;
}

static void on_fork(void)
{
    own.is_free = true;
    order.slot = NULL;
    order.is_free = true;
}

void replay_sync_load(const RankFile *file)
{
    if (order.is_loaded && shim.has_threads) {
        shim_sync_depart(NULL, "has been following another rank's order until MPI_Init");
        return;
    }
    format_sync_close(&order.index);
    if (!format_sync_open(&order.index, file))
        base_fatal("%s is corrupt: the order of its threads stops making sense", file->path);
    order.is_loaded = true;
    order.progress = format_meta_number(&file->meta, "threads", 0)
                         ? base_pages((order.index.count + 1) * sizeof(Progress))
                         : NULL;
    order.behind = 0;
    for (size_t i = 0; i < order.index.count; i++)
        order.behind += order.index.streams[i].steps > 0;
    order.is_free = !order.progress || order.has_missed_start || !has_anything_to_force();
    if (order.has_missed_start && has_anything_to_force())
        note_departure(NULL, "started others before MPI_Init, when its rank was not known");
    replay_turns_open(file);
    pthread_atfork(NULL, NULL, on_fork);
}

void replay_sync_open(BoardSlot *slot, bool is_supervised)
{
    order.is_supervised = is_supervised;
    order.slot = slot;
    show_behind();
    report();
}
