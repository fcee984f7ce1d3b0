#include "tools/reverse/timeline.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "tools/reverse/start.h"

/* Checkpoints that could go are kept to the first number, and all to the second. Those just behind
 * the place serve the next step back. */
enum { USUAL_COUNT = 100, MOST_COUNT = 400, NEAR_COUNT = 8 };

static const double LEAST_INTERVAL = 0.1, MOST_INTERVAL = 2, NEGLIGIBLE_SECONDS = 0.02;

/* Each checkpoint costs a fork, the copying of pages, and a comparison in each search. */
static const double INTERVAL_PER_BYTE = 2e-9;

static uint64_t bytes_of(const Process *process, const char *file, const char *name)
{
    return base_process_figure(reverse_process_task(process), file, name, 10) * 1024;
}

static Checkpoint *insert(Timeline *timeline, Checkpoint *previous, Process *process)
{
    Checkpoint *it = base_alloc(1, sizeof *it);
    it->goal.process = process;
    it->previous = previous;
    it->next = previous ? previous->next : NULL;
    *(previous ? &previous->next : &timeline->first) = it;
    *(it->next ? &it->next->previous : &timeline->last) = it;
    return it;
}

void reverse_timeline_remove(Timeline *timeline, Checkpoint *checkpoint)
{
    Checkpoint *previous = checkpoint->previous;
    Checkpoint *next = checkpoint->next;
    *(previous ? &previous->next : &timeline->first) = next;
    *(next ? &next->previous : &timeline->last) = previous;
    if (previous && next) {
        previous->seconds += checkpoint->seconds;
        previous->steps =
            previous->steps && checkpoint->steps ? previous->steps + checkpoint->steps : 0;
        previous->repeats &= checkpoint->repeats;
        next->goal.is_proven = false;
    }
    reverse_process_free(checkpoint->goal.process);
    free(checkpoint);
}

static bool is_in_use(const Timeline *timeline, const Checkpoint *it)
{
    return it == timeline->at || it == timeline->at->next;
}

/* The one whose loss matters least: short runs go first, and the more so the further away. */
static Checkpoint *choose_victim(const Timeline *timeline, bool is_needed)
{
    double here = reverse_timeline_seconds_to(timeline, timeline->at);
    const Checkpoint *near = timeline->at;
    for (int i = 0; i < NEAR_COUNT && near->previous; i++)
        near = near->previous;
    Checkpoint *victim = NULL;
    double least = 0;
    double time = 0;
    bool is_near = false;
    for (Checkpoint *it = timeline->first; it->next; time += it->seconds, it = it->next) {
        is_near = (is_near || it == near) && it != timeline->at;
        if (!it->previous || it->gap || it->previous->gap || it->signal.si_signo ||
            it->is_barrier || is_in_use(timeline, it))
            continue;
        double joined = it->previous->seconds + it->seconds;
        double loss = joined / (1 + MAX(here - time, time - here));
        bool is_spare = !is_near && MIN(it->previous->seconds, it->seconds) < NEGLIGIBLE_SECONDS &&
                        joined < 2 * timeline->interval;
        if ((is_needed || is_spare) && (!victim || loss < least)) {
            victim = it;
            least = loss;
        }
    }
    return victim;
}

/* Its share of the memory that no file holds. Before Linux 5.3 that is not told apart. */
static uint64_t share_of(const Process *process)
{
    uint64_t bytes = bytes_of(process, "smaps_rollup", "Pss_Anon:");
    return bytes ? bytes : bytes_of(process, "smaps_rollup", "Pss:");
}

uint64_t reverse_timeline_weigh(const Timeline *timeline)
{
    uint64_t total = share_of(timeline->live);
    uint64_t exempt = bytes_of(timeline->live, "status", "RssAnon:");
    for (const Checkpoint *it = timeline->first; it; it = it->next) {
        total += share_of(it->goal.process);
        if (is_in_use(timeline, it))
            exempt += bytes_of(it->goal.process, "smaps_rollup", "Private_Dirty:");
    }
    return total - MIN(total, exempt);
}

/* Whether those that thinning has left behind the place are too much by themselves. */
static bool is_history_too_heavy(const Timeline *timeline)
{
    uint64_t total = 0;
    for (const Checkpoint *it = timeline->first->next; it && it->previous != timeline->at;
         it = it->next)
        total += it == timeline->at ? 0 : share_of(it->goal.process);
    return total > timeline->budget;
}

/* Measuring is slow, so a bound comes first. */
static uint64_t weigh(Timeline *timeline, uint64_t each, size_t count)
{
    timeline->heaviest = MAX(timeline->heaviest, each);
    if (timeline->heaviest * count <= timeline->budget || timeline->unweighed < LEAST_INTERVAL / 2)
        return 0;
    timeline->unweighed = 0;
    return reverse_timeline_weigh(timeline);
}

static void thin(Timeline *timeline)
{
    uint64_t each = bytes_of(timeline->live, "status", "RssAnon:");
    timeline->interval = MIN(MAX(LEAST_INTERVAL, (double)each * INTERVAL_PER_BYTE), MOST_INTERVAL);
    Checkpoint *victim;
    while ((victim = choose_victim(timeline, false)))
        reverse_timeline_remove(timeline, victim);
    size_t count = 0;
    size_t pinned = 0;
    for (const Checkpoint *it = timeline->first; it; it = it->next, count++)
        pinned += it->gap ? 2 : 0;
    for (uint64_t weight = weigh(timeline, each, count);
         weight > timeline->budget || count > MIN(USUAL_COUNT + pinned, MOST_COUNT); count--) {
        victim = choose_victim(timeline, true);
        if (!victim && timeline->first != timeline->at &&
            (count > MOST_COUNT || (weight > timeline->budget && is_history_too_heavy(timeline)))) {
            victim = timeline->first;
            timeline->is_truncated = true;
        }
        if (!victim)
            break;
        if (weight)
            weight -= MIN(weight, bytes_of(victim->goal.process, "smaps_rollup", "Private_Dirty:"));
        reverse_timeline_remove(timeline, victim);
    }
}

void reverse_timeline_go_to(Timeline *timeline, Checkpoint *checkpoint)
{
    if (timeline->runner != timeline->live)
        reverse_process_free(timeline->runner);
    timeline->at = checkpoint;
    timeline->runner = checkpoint && !checkpoint->next ? timeline->live : NULL;
    timeline->has_moved = timeline->is_told = false;
    timeline->seconds = 0;
    timeline->steps = 0;
}

/* Ends every process but the live one. */
static void forget(Timeline *timeline)
{
    reverse_timeline_go_to(timeline, NULL);
    for (Checkpoint *it = timeline->first, *next; it; it = next) {
        next = it->next;
        reverse_timeline_remove(timeline, it);
    }
    reverse_process_free(timeline->diversion);
    *timeline =
        (Timeline){.live = timeline->live, .budget = timeline->budget, .say = timeline->say};
}

void reverse_timeline_end(Timeline *timeline)
{
    forget(timeline);
    reverse_process_free(timeline->live);
    timeline->live = NULL;
}

/* While the program is loaded, libsolo patches code and would see breakpoints there. So that part
 * cannot be run again. */
void reverse_timeline_begin(Timeline *timeline, Process *live)
{
    forget(timeline);
    timeline->live = live;
    timeline->interval = LEAST_INTERVAL;
    uint64_t entry = reverse_start_auxv_value(AT_ENTRY);
    timeline->entry = entry == live->registers.rip ? 0 : entry;
    reverse_timeline_go_to(timeline, insert(timeline, NULL, reverse_process_fork(live)));
}

Process *reverse_timeline_view(const Timeline *timeline)
{
    return timeline->diversion ? timeline->diversion
           : timeline->runner  ? timeline->runner
                               : timeline->at->goal.process;
}

Halt reverse_timeline_run(Timeline *timeline, Run run)
{
    if (!timeline->runner)
        timeline->runner = reverse_process_fork(timeline->at->goal.process);
    run.goal = timeline->at->next ? &timeline->at->next->goal : NULL;
    Halt halt = reverse_run(timeline->runner, &run);
    bool is_counted = run.goal && run.steps && (timeline->steps || !timeline->has_moved);
    timeline->steps = is_counted ? timeline->steps + halt.steps : 0;
    timeline->has_moved = true;
    timeline->is_told = false;
    /* Stepping takes far longer than running does. */
    double seconds = run.steps ? (double)halt.steps / 1e9 : halt.seconds;
    timeline->seconds += seconds;
    timeline->unweighed += seconds;
    if (halt.has_arrived && timeline->at->next && !timeline->at->next->is_doubted) {
        timeline->at->repeats = true;
        timeline->at->is_doubted = false;
    }
    return halt;
}

static Checkpoint *add(Timeline *timeline, Process *process)
{
    Checkpoint *previous = timeline->at;
    Checkpoint *it = timeline->at = insert(timeline, previous, process);
    if (it->next) {
        it->repeats = previous->repeats;
        it->is_doubted = !previous->repeats;
        it->seconds = MAX(previous->seconds - timeline->seconds, previous->seconds / 8);
        it->steps = previous->steps && timeline->steps ? previous->steps - timeline->steps : 0;
    }
    previous->seconds = timeline->seconds;
    previous->steps = timeline->steps;
    timeline->has_moved = false;
    timeline->seconds = 0;
    timeline->steps = 0;
    thin(timeline);
    return it;
}

Checkpoint *reverse_timeline_cut(Timeline *timeline)
{
    return timeline->has_moved ? add(timeline, reverse_process_fork(timeline->runner))
                               : timeline->at;
}

Checkpoint *reverse_timeline_freeze(Timeline *timeline)
{
    Process *runner = timeline->runner;
    if (!timeline->has_moved || runner == timeline->live)
        return reverse_timeline_cut(timeline);
    timeline->runner = NULL;
    return add(timeline, runner);
}

void reverse_timeline_add_gap(Timeline *timeline, Gap gap)
{
    timeline->last->gap = gap;
    timeline->last->seconds = 0;
    insert(timeline, timeline->last, reverse_process_fork(timeline->live));
    timeline->runner = NULL;
    thin(timeline);
}

bool reverse_timeline_confirm(Timeline *timeline)
{
    Checkpoint *at = timeline->at;
    if (!at->next || at->repeats || !(timeline->has_moved || at->is_doubted))
        return true;
    Checkpoint *place = reverse_timeline_freeze(timeline);
    Halt halt;
    do {
        halt = reverse_timeline_run(timeline, (Run){0});
        if (halt.trap == TRAP_LOST)
            return false;
        reverse_timeline_go_to(timeline, halt.has_arrived ? timeline->at->next : place);
    } while (halt.has_arrived && timeline->at->is_doubted);
    for (Checkpoint *it = place; halt.has_arrived && it != timeline->at; it = it->next) {
        it->repeats = true;
        it->is_doubted = false;
    }
    reverse_timeline_go_to(timeline, place);
    return true;
}

void reverse_timeline_lose(Timeline *timeline)
{
    Checkpoint *start = timeline->at;
    while (start->is_doubted && start->previous)
        start = start->previous;
    reverse_timeline_go_to(timeline, start);
    for (Checkpoint *it = start->next, *next; it && it->is_doubted; it = next) {
        next = it->next;
        reverse_timeline_remove(timeline, it);
    }
    start->gap = GAP_LOST;
}

double reverse_timeline_seconds_to(const Timeline *timeline, const Checkpoint *checkpoint)
{
    double seconds = 0;
    for (const Checkpoint *it = timeline->first; it != checkpoint; it = it->next)
        seconds += it->seconds;
    return seconds;
}
