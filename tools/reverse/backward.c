/* Going backward, by running forward from earlier checkpoints.
 *
 * The place first becomes a checkpoint. To find the last hit before it, a copy runs the *stretch*
 * from the checkpoint before and counts the hits, and a second one stops at the last. To step back,
 * a copy counts the stretch's instructions, and a second takes one fewer. Both stop the copy each
 * time, so a long stretch is first split with a timer, again and again, until its last piece is
 * short enough.
 */
#include <stdio.h>
#include <sys/param.h>

#include "libbase/now.h"
#include "tools/reverse/tick.h"
#include "tools/reverse/travel.h"

enum { FIRST_STEPS = 24, MORE_STEPS = 200, FIRST_TRAPS = 100, PIECES = 4 };

/* A timer cannot split less than this. */
static const double FINEST_SECONDS = 3e-6;

static const uint64_t REPORT_NANOSECONDS = 2000000000;

typedef enum { FOUND, NOTHING, INTERRUPTED, LOST } Outcome;

/* Each function leaves `at` at `end`, unless it has found something or skipped a lost part. */
typedef struct {
    Timeline *timeline;
    Checkpoint *end;
    Arrival arrival;
    double total;
    uint64_t next_report;
} Search;

static void report_progress(Search *search)
{
    uint64_t now = base_now(CLOCK_MONOTONIC);
    if (now < search->next_report)
        return;
    search->next_report = now + REPORT_NANOSECONDS;
    double left = MIN(reverse_timeline_seconds_to(search->timeline, search->end), search->total);
    char text[128];
    snprintf(text, sizeof text, "Searched back %.1f s of the run's %.1f s; Ctrl-C stops there.\n",
             search->total - left, search->total);
    search->timeline->say(text);
}

static void go_to_start(Search *search)
{
    reverse_timeline_go_to(search->timeline, search->end->previous);
}

static Outcome leave(Search *search, const Halt *halt)
{
    if (halt->trap == TRAP_LOST) {
        reverse_timeline_lose(search->timeline);
        return LOST;
    }
    reverse_timeline_go_to(search->timeline, search->end);
    return reverse_tick_is_interrupted() ? INTERRUPTED : NOTHING;
}

static bool is_cut_short(const Halt *halt)
{
    return halt->trap == TRAP_LOST || reverse_tick_is_interrupted();
}

static Halt run(Search *search, Run plan)
{
    report_progress(search);
    return reverse_timeline_run(search->timeline, plan);
}

/* Puts checkpoints into the stretch, or at least learns that it is shorter than was thought. */
static Outcome split(Search *search)
{
    Checkpoint *start = search->end->previous;
    uint64_t events = search->end->goal.process->events;
    uint64_t inside = events - start->goal.process->events;
    double seconds = start->seconds / PIECES;
    go_to_start(search);
    for (int pieces = 1;; pieces++) {
        Run plan = {.alarm = (uint64_t)(seconds * 1e9) + 1};
        if (inside > 1)
            plan = (Run){.events = events - (pieces == 1 ? (inside + 7) / 8 : 1)};
        Halt halt = run(search, plan);
        if (halt.has_arrived && inside <= 1)
            search->timeline->at->seconds = MIN(seconds, halt.seconds);
        if (halt.has_arrived || is_cut_short(&halt))
            return leave(search, &halt);
        if (inside > 1 && search->timeline->runner->events + 1 == events) {
            reverse_timeline_freeze(search->timeline);
            return leave(search, &halt);
        }
        reverse_timeline_cut(search->timeline);
        seconds *= pieces >= PIECES ? 1.5 : 1;
    }
}

/* Learns how many instructions the stretch has, or else shortens it by `limit`. */
static Outcome count_steps(Search *search, uint64_t limit)
{
    go_to_start(search);
    Halt halt = run(search, (Run){.steps = limit});
    if (halt.has_arrived)
        search->timeline->at->steps = halt.steps;
    else if (!is_cut_short(&halt))
        reverse_timeline_freeze(search->timeline);
    Outcome outcome = leave(search, &halt);
    if (halt.is_empty) {
        go_to_start(search);
        search->end = search->timeline->at;
    }
    return outcome;
}

/* Checkpoints ever closer together make the next steps back cheap. */
static Outcome take_all_but_one(Search *search)
{
    go_to_start(search);
    for (uint64_t left = search->timeline->at->steps - 1; left;) {
        uint64_t rest = left > 16 ? left / 8 + 4 : 0;
        Halt halt = run(search, (Run){.steps = left - rest});
        halt.trap = halt.has_arrived ? TRAP_LOST : halt.trap;
        if (is_cut_short(&halt))
            return leave(search, &halt);
        (rest ? reverse_timeline_cut : reverse_timeline_freeze)(search->timeline);
        left = rest;
    }
    search->end = search->timeline->at;
    return FOUND;
}

static Outcome pass_gap(Search *search)
{
    Gap gap = search->end->previous->gap;
    go_to_start(search);
    search->end = search->timeline->at;
    return gap == GAP_EDIT ? NOTHING : gap == GAP_LOST ? LOST : FOUND;
}

/* NOTHING at the beginning of history. */
static Outcome step_back(Search *search)
{
    uint64_t limit = MORE_STEPS;
    Outcome outcome = NOTHING;
    for (int round = 0; outcome == NOTHING && search->end->previous; round++) {
        const Checkpoint *start = search->end->previous;
        if (start->gap) {
            outcome = pass_gap(search);
        } else if (start->steps) {
            outcome = take_all_but_one(search);
        } else if (round == 0) {
            outcome = count_steps(search, FIRST_STEPS);
        } else if (start->seconds > FINEST_SECONDS && round % 8) {
            outcome = split(search);
        } else {
            outcome = count_steps(search, limit);
            limit += limit / 2;
            /* The guess was too low if that was not enough. */
            Checkpoint *rest = outcome == NOTHING ? search->end->previous : NULL;
            if (rest)
                rest->seconds = MAX(rest->seconds, 2 * FINEST_SECONDS);
        }
    }
    return outcome;
}

/* The runner is at the hit. What a watchpoint is to show is the moment before. */
static Outcome land(Search *search, const Halt *halt)
{
    if (halt->has_arrived)
        reverse_timeline_go_to(search->timeline, search->end);
    search->end = reverse_timeline_freeze(search->timeline);
    const Point *breakpoint = halt->has_arrived ? NULL : halt->breakpoint;
    const Point *point = breakpoint ? breakpoint : halt->watchpoint;
    search->arrival = (Arrival){.kind = point ? ARRIVED_POINT : ARRIVED_STEP, .point = point};
    return breakpoint ? FOUND : step_back(search);
}

static Outcome go_to_hit(Search *search, Run plan, uint64_t hits)
{
    Timeline *timeline = search->timeline;
    go_to_start(search);
    for (plan.traps = 0;; reverse_timeline_cut(timeline)) {
        plan.skips = hits - 1;
        plan.seconds = timeline->interval;
        Halt halt = run(search, plan);
        hits -= halt.hits;
        halt.trap = hits && halt.has_arrived ? TRAP_LOST : halt.trap;
        if (is_cut_short(&halt))
            return leave(search, &halt);
        if (!hits)
            return land(search, &halt);
    }
}

/* Moves `end` back over a gap, which may hold a hit. */
static Outcome search_gap(Search *search, const Run *plan)
{
    const Process *after = search->end->goal.process;
    const Process *before = search->end->previous->goal.process;
    reverse_points_changed(plan->points, after);
    const Point *point = reverse_points_changed(plan->points, before);
    point = point ? point : reverse_points_breakpoint(plan->points, before);
    bool has_left = before->running == plan->leaving && after->running != plan->leaving;
    search->arrival = (Arrival){.kind = point ? ARRIVED_POINT : ARRIVED_STEP, .point = point};
    bool is_hit = has_left || (point && (!plan->only || before->running == plan->only));
    Outcome outcome = pass_gap(search);
    return outcome == FOUND && !is_hit ? NOTHING : outcome;
}

/* Moves `end` back if the stretch has no hit. One that stops the copy too often is split instead.
 */
static Outcome search_stretch(Search *search, Run *plan)
{
    Timeline *timeline = search->timeline;
    go_to_start(search);
    uint64_t hits = 0;
    uint64_t traps = 0;
    Halt halt = {0};
    plan->skips = UINT64_MAX;
    plan->seconds = 1;
    for (; !halt.has_arrived && traps < plan->traps; traps += halt.traps, hits += halt.hits) {
        halt = run(search, *plan);
        if (is_cut_short(&halt))
            return leave(search, &halt);
    }
    if (!halt.has_arrived) {
        plan->traps += plan->traps / 4;
        return split(search);
    }
    if (hits)
        return go_to_hit(search, *plan, hits);
    go_to_start(search);
    search->end = timeline->at;
    const Process *start = timeline->at->goal.process;
    const Point *point = reverse_points_breakpoint(plan->points, start);
    search->arrival = (Arrival){.kind = ARRIVED_POINT, .point = point};
    return point && !halt.is_empty && (!plan->only || start->running == plan->only) ? FOUND
                                                                                    : NOTHING;
}

static Outcome search_back(Search *search, Run plan)
{
    plan.traps = FIRST_TRAPS;
    Outcome outcome = NOTHING;
    while (outcome == NOTHING && search->end->previous) {
        if (search->end->previous->gap)
            outcome = search_gap(search, &plan);
        else
            outcome = search_stretch(search, &plan);
    }
    return outcome;
}

/* If other threads ran since the thread's last instruction, they are run back as well. */
static Outcome step_thread_back(Search *search, const Journey *journey)
{
    Timeline *timeline = search->timeline;
    if (search->end->goal.process->running == journey->stepped) {
        reverse_points_changed(journey->points, search->end->goal.process);
        Outcome outcome = step_back(search);
        const Process *view = reverse_timeline_view(timeline);
        const Point *point = reverse_points_changed(journey->points, view);
        search->arrival = (Arrival){.kind = point ? ARRIVED_POINT : ARRIVED_STEP, .point = point};
        if (outcome != FOUND || point || view->running == journey->stepped)
            return outcome;
    }
    return search_back(
        search,
        (Run){.points = journey->points, .only = journey->only, .leaving = journey->stepped});
}

Arrival reverse_go_backward(Timeline *timeline, const Journey *journey)
{
    reverse_edit_end(timeline, false);
    if (timeline->entry)
        return (Arrival){.kind = ARRIVED_BEGINNING};
    Search search = {.timeline = timeline,
                     .end = reverse_timeline_freeze(timeline),
                     .next_report = base_now(CLOCK_MONOTONIC) + REPORT_NANOSECONDS};
    search.total = reverse_timeline_seconds_to(timeline, search.end);
    Outcome outcome =
        journey->stepped
            ? step_thread_back(&search, journey)
            : search_back(&search, (Run){.points = journey->points, .only = journey->only});
    static const ArrivalKind kinds[] = {
        [NOTHING] = ARRIVED_BEGINNING, [INTERRUPTED] = ARRIVED_INTERRUPT, [LOST] = ARRIVED_LOST};
    return outcome == FOUND ? search.arrival : (Arrival){.kind = kinds[outcome]};
}
