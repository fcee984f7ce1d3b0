/* Going forward: through the past from checkpoint to checkpoint, and then with the live process. */
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "tools/reverse/live.h"
#include "tools/reverse/tick.h"
#include "tools/reverse/travel.h"

/* For so many intervals a thread that makes no system call may keep the others waiting. */
enum { MOST_GREED = 20 };

typedef struct {
    Timeline *timeline;
    Journey journey;
    Arrival arrival;
    Registers last_seen; /* at the end of the last interval */
    uint64_t last_events;
    int greed;
} Trip;

static bool arrive(Trip *trip, ArrivalKind kind, const Point *point)
{
    trip->arrival = (Arrival){.kind = kind, .point = point};
    return true;
}

/* Each function from here on returns true once the trip is over. */
static bool check_place(Trip *trip, const Point *watchpoint, const Point *breakpoint)
{
    const Process *view = reverse_timeline_view(trip->timeline);
    if (watchpoint)
        return arrive(trip, ARRIVED_POINT, watchpoint);
    if (view->running == trip->journey.stepped || view->registers.rip == trip->journey.pc)
        return arrive(trip, ARRIVED_STEP, NULL);
    return breakpoint && arrive(trip, ARRIVED_POINT, breakpoint);
}

static bool cross_gap(Trip *trip)
{
    Timeline *timeline = trip->timeline;
    Points *points = trip->journey.points;
    Gap gap = timeline->at->gap;
    reverse_points_changed(points, timeline->at->goal.process);
    reverse_timeline_go_to(timeline, timeline->at->next);
    const Process *view = reverse_timeline_view(timeline);
    if (gap == GAP_EDIT)
        return false;
    if (gap == GAP_LOST)
        return arrive(trip, ARRIVED_LOST, NULL);
    trip->journey.signal = 0;
    bool counts = !trip->journey.only || view->running == trip->journey.only;
    return check_place(trip, reverse_points_changed(points, view),
                       counts ? reverse_points_breakpoint(points, view) : NULL);
}

static bool add_gap(Trip *trip, Passed passed, Gap gap)
{
    Timeline *timeline = trip->timeline;
    if (passed == PASSED_EXIT) {
        reverse_timeline_end(timeline);
        return arrive(trip, ARRIVED_EXIT, NULL);
    }
    if (passed == PASSED_EXEC) {
        reverse_timeline_begin(timeline, timeline->live);
        return arrive(trip, ARRIVED_EXEC, NULL);
    }
    reverse_timeline_add_gap(timeline, gap);
    return cross_gap(trip);
}

static bool deliver(Trip *trip)
{
    const Checkpoint *came = reverse_timeline_cut(trip->timeline);
    while (!came->signal.si_signo && came->previous && came->previous->gap == GAP_EDIT)
        came = came->previous;
    siginfo_t signal = {.si_signo = trip->journey.signal};
    if (came->signal.si_signo == signal.si_signo)
        signal = came->signal;
    return add_gap(trip, reverse_live_deliver(trip->timeline->live, &signal), GAP_SIGNAL);
}

/* A thread that spins may be waiting for another. Each change costs two checkpoints for good. */
static bool end_interval(Trip *trip, const Halt *halt)
{
    Timeline *timeline = trip->timeline;
    Process *live = timeline->live;
    reverse_timeline_cut(timeline);
    if (timeline->runner != live)
        return false;
    bool is_stuck = halt->has_paused ||
                    memcmp(&trip->last_seen, &live->registers, offsetof(Registers, orig_rax)) == 0;
    trip->greed = live->events == trip->last_events ? trip->greed + 1 : 0;
    trip->last_seen = live->registers;
    trip->last_events = live->events;
    if ((!is_stuck && trip->greed < MOST_GREED) || !reverse_live_can_switch(live))
        return false;
    trip->greed = 0;
    reverse_live_switch(live);
    return add_gap(trip, PASSED, GAP_STEP);
}

static Run plan(const Trip *trip, const Process *view)
{
    const Journey *journey = &trip->journey;
    const Timeline *timeline = trip->timeline;
    bool is_short = timeline->at->next && timeline->at->seconds < 2 * timeline->interval;
    return (Run){.points = journey->points,
                 .only = journey->only,
                 .steps = view->running == journey->stepped,
                 .entering = journey->stepped,
                 .pc = timeline->entry ? timeline->entry : journey->pc,
                 .seconds = is_short ? 0 : MAX(timeline->interval - timeline->seconds, 1e-3)};
}

static bool run(Trip *trip)
{
    Timeline *timeline = trip->timeline;
    const Process *view = reverse_timeline_view(timeline);
    uint64_t pc = view->registers.rip;
    trip->journey.signal = 0;
    Halt halt = reverse_timeline_run(timeline, plan(trip, view));
    view = timeline->runner;
    if (halt.trap == TRAP_EXIT)
        return add_gap(trip, PASSED_EXIT, GAP_NONE);
    if (halt.trap == TRAP_LOST) {
        reverse_timeline_lose(timeline);
        return cross_gap(trip);
    }
    bool has_moved = !halt.is_empty && (halt.trap < TRAP_FAULT || view->registers.rip != pc);
    if (halt.has_arrived) {
        reverse_timeline_go_to(timeline, timeline->at->next);
    } else if (halt.trap == TRAP_BARRIER) {
        reverse_timeline_cut(timeline)->is_barrier = true;
    } else if (halt.trap >= TRAP_FAULT) {
        reverse_timeline_cut(timeline)->signal = halt.signal;
    } else if (view->registers.rip == timeline->entry) {
        reverse_timeline_begin(timeline, timeline->live);
    }
    if (has_moved && check_place(trip, halt.watchpoint, halt.breakpoint))
        return true;
    return halt.is_due && !reverse_tick_is_interrupted() && end_interval(trip, &halt);
}

static bool advance(Trip *trip)
{
    Timeline *timeline = trip->timeline;
    const Checkpoint *at = timeline->has_moved ? NULL : timeline->at;
    bool is_end = at && at->is_barrier && !at->next && reverse_live_is_ending(timeline->live);
    if (at && (at->signal.si_signo || is_end) && !timeline->is_told) {
        timeline->is_told = true;
        trip->arrival = (Arrival){is_end ? ARRIVED_END : ARRIVED_SIGNAL, NULL, at->signal.si_signo};
        return true;
    }
    if (at && at->gap)
        return cross_gap(trip);
    if (timeline->runner == timeline->live && trip->journey.signal)
        return deliver(trip);
    if (at && at->is_barrier && !at->next)
        return add_gap(trip, reverse_live_pass_barrier(timeline->live), GAP_STEP);
    return run(trip);
}

static Arrival run_diversion(Timeline *timeline, const Journey *journey)
{
    Halt halt = reverse_run(timeline->diversion,
                            &(Run){.points = journey->points, .steps = journey->stepped != 0});
    if (halt.trap == TRAP_LOST) {
        reverse_edit_end(timeline, false);
        return (Arrival){.kind = ARRIVED_LOST};
    }
    const Point *point = halt.watchpoint ? halt.watchpoint : halt.breakpoint;
    return (Arrival){halt.trap == TRAP_FAULT ? ARRIVED_SIGNAL
                     : point                 ? ARRIVED_POINT
                     : halt.is_due           ? ARRIVED_INTERRUPT
                                             : ARRIVED_STEP,
                     point, halt.signal.si_signo};
}

Arrival reverse_go_forward(Timeline *timeline, const Journey *journey)
{
    bool is_diverted = reverse_edit_end(timeline, true);
    const Process *view = reverse_timeline_view(timeline);
    const Point *here = reverse_points_breakpoint(journey->points, view);
    if (here && !journey->stepped && !journey->signal)
        return (Arrival){.kind = ARRIVED_POINT, .point = here};
    if (is_diverted)
        return run_diversion(timeline, journey);
    Trip trip = {.timeline = timeline, .journey = *journey};
    while (!advance(&trip))
        if (reverse_tick_is_interrupted())
            return (Arrival){.kind = ARRIVED_INTERRUPT};
    if (timeline->live && !reverse_timeline_confirm(timeline)) {
        reverse_timeline_lose(timeline);
        cross_gap(&trip);
    }
    return trip.arrival;
}

Arrival reverse_go_back_to(Timeline *timeline, uint64_t pc, uint64_t counter, uint64_t value)
{
    reverse_edit_end(timeline, false);
    Checkpoint *from = timeline->last;
    if (reverse_process_word(timeline->live, counter) < value)
        return (Arrival){.kind = ARRIVED_STEP};
    if (timeline->runner == timeline->live)
        from = reverse_timeline_cut(timeline);
    while (from->previous && reverse_process_word(from->goal.process, counter) >= value)
        from = from->previous;
    reverse_timeline_go_to(timeline, from);
    if (reverse_process_word(from->goal.process, counter) >= value)
        return (Arrival){.kind = ARRIVED_BEGINNING};
    Arrival arrival;
    do {
        arrival = reverse_go_forward(timeline, &(Journey){.points = &(Points){0}, .pc = pc});
    } while (arrival.kind == ARRIVED_SIGNAL ||
             (arrival.kind == ARRIVED_STEP &&
              reverse_process_word(reverse_timeline_view(timeline), counter) < value));
    arrival.kind = arrival.kind == ARRIVED_STEP ? ARRIVED_POINT : arrival.kind;
    return arrival;
}
