#include "libreplay/os/sync.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libbase/process.h"
#include "libbase/scratch.h"
#include "libbase/table.h"
#include "libbase/variables.h"
#include "libformat/describe.h"
#include "libreplay/os/turns.h"
#include "libreplay/os/status.h"
#include "libshim/core/modules.h"
#include "libshim/os/answer.h"
#include "libshim/os/gil.h"
#include "libshim/os/sync.h"
#include "libshim/serial/baton.h"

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
    bool is_forced[SYNC_SERIES];
    atomic_bool is_free, is_ending;
    atomic_uint behind; /* threads that have steps left */

    BoardSlot *_Atomic slot;
    bool is_supervised;
    Departure departure;
    atomic_bool has_departed, is_described, is_reported;
} order;

static _Thread_local SyncThread series[SYNC_SERIES];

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
    shim_serial_stop();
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
static bool load_next(Walk *walk, SyncEvent *event)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    base_scratch_lend(walk->scratch, sizeof walk->scratch);
    bool has_next = format_sync_next(&walk->cursor, event);
    base_scratch_lend(NULL, 0);
    pthread_setcancelstate(cancel_state, NULL);
    return has_next;
}

static void advance(SyncThread *own)
{
    Walk *walk = own->walk;
    if (!walk || !(walk->cursor.left.at == walk->cursor.left.end
                       ? load_next(walk, &own->next)
                       : format_sync_next(&walk->cursor, &own->next)))
        own->next.step = 0;
    if (walk && walk->cursor.corrupt)
        base_fatal("%s is corrupt: the order of its threads stops making sense",
                   order.index.file->path);
    own->stop = own->next.step ? own->next.step : own->stream->steps;
}

/* Nobody need wait for this thread any more. */
static void leave_order(SyncThread *own)
{
    if (own->steps < own->stream->steps && !own->is_free)
        order.behind--;
    show_behind();
    own->is_free = true;
    own->stop = 0;
    replay_turns_publish(own->progress, UINT64_MAX);
}

static bool is_forced(const SyncThread *own)
{
    return own->stream && !own->is_free &&
           !atomic_load_explicit(&order.is_free, memory_order_relaxed);
}

bool shim_sync_is_replayed(void)
{
    return is_forced(&series[SERIES_MAIN]);
}

static Progress *progress_of(const SyncStream *stream)
{
    return &order.progress[stream - order.index.streams];
}

/* Threads that were killed or deadlocked, and have got as far again, are not stuck. */
bool replay_sync_is_stuck(void)
{
    const RankStatus *recorded = &order.index.file->status;
    bool was_killed = format_ending_is_kill(recorded->ending.kind);
    const BoardSlot *slot = order.slot;
    return replay_turns_are_stuck() && !order.is_ending && !(slot && slot->state > BOARD_RUNNING) &&
           !(was_killed && !order.behind && shim.status->calls >= recorded->calls);
}

void shim_sync_idle(const SyncStep *step)
{
    if (!is_forced(&series[step->series]) || !replay_sync_is_stuck())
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
        if (tries > 0 && replay_sync_is_stuck())
            return false;
    return true;
}

static void stay(SyncThread *own, SyncStep *step)
{
    shim_sync_block(step);
    if (!await(&order.never, 1))
        note_departure(step->caller, "was to %s, after the last of its %" PRIu64 " recorded steps",
                       format_sync_text(step->kind), own->steps);
    set_all_free();
    shim_sync_unblock();
}

static bool are_others_done(void)
{
    for (size_t i = 0; i < order.index.count; i++)
        if (order.index.streams[i].thread != shim_thread.name &&
            order.progress[i].steps < order.index.streams[i].steps)
            return false;
    return true;
}

/* The others have come and gone, so no order is at stake. This one may then take other steps, as a
 * program without threads may. */
static bool is_last_thread(void)
{
    return are_others_done() && replay_turns_is_alone();
}

/* A daemon thread ends when it wants the GIL of a Python that is ending, which may be later now. */
static void overrun(SyncThread *own, SyncStep *step)
{
    const RankFile *file = order.index.file;
    if (step->series == SERIES_OUTPUT || (own->stream->has_ended && is_last_thread())) {
        leave_order(own);
    } else if (own->stream->has_ended && step->kind != SYNC_GIL) {
        note_departure(step->caller,
                       "was to %s, but in the record it ended after %" PRIu64 " steps",
                       format_sync_text(step->kind), own->steps);
        leave_order(own);
    } else if (file->damage != DAMAGE_NONE || file->status.stopped_errno) {
        shim_sync_depart(step->caller, "has come to the end of what could be kept of its order");
    } else {
        stay(own, step);
    }
}

/* The lanes of a rank that exits are sealed one by one, so the other's step may be missing. */
static void await_other(SyncThread *own, SyncStep *step)
{
    const SyncStream *other = format_sync_find(&order.index, step->series, step->other);
    if (!other || other->steps < step->other_step) {
        leave_order(own);
        if (step->series == SERIES_MAIN)
            stay(own, step);
        return;
    }
    Progress *progress = progress_of(other);
    if (replay_turns_spin(progress, step->other_step))
        return;
    shim_sync_block(&(SyncStep){.wait = WAIT_TURN, .other = step->other});
    if (!await(progress, step->other_step)) {
        note_departure(
            step->caller,
            "was to %s after step %" PRIu64 " of thread %s, which has stopped at %" PRIu64,
            format_sync_text(step->kind), step->other_step,
            format_spell_thread(step->other, (char[THREAD_TEXT_SIZE]){0}), progress->steps);
        set_all_free();
    }
    shim_sync_unblock();
}

bool shim_side_sync_begin(SyncStep *step)
{
    SyncThread *own = &series[step->series];
    own->caller = step->caller;
    if (!is_forced(own))
        return false;
    bool has_event = own->next.step == own->steps + 1;
    if (own->steps == own->stream->steps) {
        overrun(own, step);
    } else if (has_event && own->next.kind != step->kind && is_last_thread()) {
        leave_order(own);
    } else if (has_event && own->next.kind != step->kind) {
        note_departure(step->caller, "was to %s, but in the record its step %" PRIu64 " was to %s",
                       format_sync_text(step->kind), own->next.step,
                       format_sync_text(own->next.kind));
        set_all_free();
    } else if (has_event && own->next.other_step) {
        step->other = own->next.other;
        step->other_step = own->next.other_step;
        await_other(own, step);
    }
    if (!is_forced(own))
        return false;
    step->value = has_event ? own->next.value : 0;
    return true;
}

void shim_side_sync_end(SyncStep *step)
{
    SyncThread *own = &series[step->series];
    own->steps++;
    if (own->is_free)
        return;
    replay_turns_publish(own->progress, own->steps);
    if (own->steps == own->next.step)
        advance(own);
    if (own->steps == own->stream->steps) {
        order.behind--;
        show_behind();
    }
}

bool shim_side_sync_find_holder(const void *object, uint64_t *thread)
{
    (void)object;
    *thread = SYNC_NOBODY;
    return false;
}

/* An observer may want to peek at the step after this one. */
bool shim_side_sync_may_skip_begin(void)
{
    return series[SERIES_MAIN].steps + 2 < series[SERIES_MAIN].stop;
}

bool shim_side_sync_end_quickly(const void *object)
{
    (void)object;
    replay_turns_publish(series[SERIES_MAIN].progress, ++series[SERIES_MAIN].steps);
    return true;
}

uint64_t shim_sync_steps(void)
{
    return series[SERIES_MAIN].steps;
}

bool shim_sync_peek(SyncKind kind, uint64_t *value)
{
    const SyncThread *own = &series[SERIES_MAIN];
    bool is_next =
        shim_sync_is_replayed() && own->next.step == own->steps + 1 && own->next.kind == kind;
    if (is_next && value)
        *value = own->next.value;
    return is_next;
}

static void begin_series(SyncSeries which)
{
    static const SyncStream none;
    SyncThread *own = &series[which];
    const SyncStream *stream = format_sync_find(&order.index, which, shim_thread.name);
    own->stream = stream ? stream : &none;
    own->progress = stream ? progress_of(stream) : &own->unrecorded;
    own->is_free = !order.is_forced[which];
    if (own->is_free)
        return;
    if (own->stream->size) {
        own->walk = base_pages(sizeof *own->walk);
        own->walk->cursor.file = order.index.file;
        own->walk->cursor.stream = stream;
    }
    advance(own);
}

SyncThread *shim_side_sync_thread_begin(void)
{
    if (!order.is_loaded)
        shim_side_answers_start();
    if (!order.is_loaded)
        order.has_missed_start = true;
    if (!order.progress || order.has_missed_start)
        return NULL;
    begin_series(SERIES_MAIN);
    begin_series(SERIES_OUTPUT);
    replay_turns_add_thread(series[SERIES_MAIN].progress, series[SERIES_OUTPUT].progress);
    return series;
}

/* If it has printed less, the check of the output says so. Python's daemon threads outlive it. */
static void end_series(void)
{
    SyncThread *own = &series[SERIES_MAIN];
    if (is_forced(own) && own->steps < own->stream->steps &&
        !(shim_gil_mutex ? are_others_done() : is_last_thread()))
        note_departure(own->caller, "has ended after %" PRIu64 " of its %" PRIu64 " recorded steps",
                       own->steps, own->stream->steps);
    leave_order(own);
    leave_order(&series[SERIES_OUTPUT]);
}

void shim_side_sync_thread_end(void)
{
    end_series();
    replay_turns_remove_thread();
    for (SyncThread *own = series; own < series + SYNC_SERIES; own++) {
        if (own->walk)
            munmap(own->walk, sizeof *own->walk);
        own->walk = NULL;
    }
}

void replay_sync_finish(bool is_certain)
{
    bool has_order = shim_thread.sync && !shim_thread.in_step;
    if (has_order && !is_certain && series[SERIES_MAIN].steps < series[SERIES_MAIN].stream->steps)
        return;
    if (has_order && is_certain) {
        shim_thread.sync = NULL;
        end_series();
    }
    for (size_t i = 0; i < order.index.count && shim.has_steps && !order.is_ending; i++) {
        const SyncStream *stream = &order.index.streams[i];
        if (stream->thread == shim_thread.name || !order.is_forced[stream->series] ||
            await(progress_of(stream), stream->steps))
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

void replay_sync_exit_if_departed(void)
{
    if (order.has_departed)
        replay_status_reject_result();
}

/* With one thread that takes steps and no outcome to force, any number of steps will do. */
static void choose_to_force(SyncSeries which, bool may_force)
{
    unsigned stepping = 0;
    bool has_events = false;
    for (const SyncStream *it = order.index.streams; it < order.index.streams + order.index.count;
         it++) {
        stepping += it->series == which && it->steps > 0;
        has_events |= it->series == which && it->size > 0;
    }
    order.is_forced[which] = may_force && (has_events || stepping > 1);
    order.behind += order.is_forced[which] ? stepping : 0;
}

static void on_fork(void)
{
    order.slot = NULL;
    order.is_free = true;
}

void replay_sync_load(const RankFile *file, bool is_rebuilt)
{
    if (order.is_loaded && shim.has_steps) {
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
    choose_to_force(SERIES_MAIN, true);
    choose_to_force(SERIES_OUTPUT, !is_rebuilt);
    order.is_free = !order.progress || order.has_missed_start;
    if (order.has_missed_start && order.behind)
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
