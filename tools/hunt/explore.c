#include "tools/hunt/explore.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/order.h"
#include "tools/analysis/races.h"
#include "tools/analysis/show.h"

enum {
    MAX_TRIES = 2,
    MAX_KEPT_CHOICES = 4 * SCHEDULE_MAX_CHOICES,
    MAX_FLIPS = 1 << 20,
    MAX_ALTERNATIVES = 1 << 14,
    /* Making an alternative takes a pass over the trace, so a long run yields only a sample. */
    STEPS_PER_RUN = 1 << 24,
    MIN_ALTERNATIVES = 16,
    /* Once a sample is all there can be, a run is traced only while there are fewer. */
    ENOUGH_ALTERNATIVES = 64,
};

/* A receive and another outcome for it. */
typedef struct {
    uint32_t receive, rival;
    uint64_t lines;
    uint64_t order;
} Flip;

typedef struct {
    const Trace *trace;
    uint64_t seed;
    uint64_t *labels; /* a hash for each place, which is the same in every trace */
    Flip *items;
    size_t count, capacity;
    uint64_t seen;
} Flips;

static uint64_t label_of(const Flips *flips, int rank, uint32_t call)
{
    return flips->labels[analysis_call_site(flips->trace, rank, call)->place];
}

static uint64_t send_label(const Flips *flips, uint32_t index)
{
    return index == TRACE_NONE ? 0
                               : flips->labels[analysis_message_site(flips->trace, index)->place];
}

/* Past MAX_FLIPS, they are a uniform sample. */
static void add_flip(Flips *flips, const Race *race, uint32_t rival)
{
    TraceReceive receive = analysis_receive(flips->trace, race->receive);
    uint64_t sends = base_hash(send_label(flips, receive.message), send_label(flips, rival));
    Flip flip = {race->receive, rival,
                 base_hash(label_of(flips, race->rank, receive.post_call), sends),
                 base_hash(base_hash(flips->seen, flips->seed), flips->seen)};
    flips->seen++;
    size_t place = flips->count < MAX_FLIPS ? flips->count++ : flip.order % flips->seen;
    flips->items = base_reserve(flips->items, &flips->capacity, flips->count, sizeof flip);
    if (place < flips->count)
        flips->items[place] = flip;
}

static void visit_race(const Race *race, void *flips)
{
    if (race->kind == RACE_CANCEL_LOST)
        add_flip(flips, race, TRACE_NONE);
    for (uint32_t i = 0; i < race->rival_count; i++)
        add_flip(flips, race, race->rivals[i]);
}

static int compare_flips(const void *left, const void *right)
{
    uint64_t a = ((const Flip *)left)->order;
    uint64_t b = ((const Flip *)right)->order;
    return (a > b) - (a < b);
}

/* In random order, but with one for each combination of lines before a second for any. */
static void find_flips(Trace *trace, Flips *flips)
{
    flips->labels = base_alloc(1 + (size_t)trace->place_count, sizeof *flips->labels);
    for (uint32_t i = 0; i < trace->place_count; i++)
        for (const char *letter = trace->places[i].label; *letter; letter++)
            flips->labels[i] = base_hash(flips->labels[i], (unsigned char)*letter);
    Races races;
    analysis_races_find(trace, visit_race, flips, &races);
    analysis_races_free(&races);
    free(flips->labels);
    if (!flips->count)
        return;

    qsort(flips->items, flips->count, sizeof *flips->items, compare_flips);
    Map counts = {0};
    for (Flip *flip = flips->items; flip < flips->items + flips->count; flip++)
        flip->order |= (uint64_t)++base_map_put(&counts, flip->lines, 0)->number << 32;
    base_map_clear(&counts);
    qsort(flips->items, flips->count, sizeof *flips->items, compare_flips);
}

static bool is_covered(const Explorer *explorer, const Alternative *alternative)
{
    for (size_t i = 0; i < explorer->schedule_count; i++)
        if (hunt_alternative_is_covered(alternative, explorer->schedules[i]))
            return true;
    return false;
}

static void add_alternatives(Explorer *explorer, const Schedule *schedule, Trace *trace)
{
    Flips flips = {.trace = trace, .seed = explorer->seed + explorer->matchings};
    find_flips(trace, &flips);
    size_t cost = 1 + trace->order->step_count + (size_t)trace->size;
    size_t limit = MIN(MAX(MIN_ALTERNATIVES, STEPS_PER_RUN / cost),
                       MAX_ALTERNATIVES - explorer->alternative_count);
    explorer->partial |= flips.seen > limit;
    for (size_t i = 0; i < MIN(flips.count, limit); i++) {
        Alternative alternative;
        bool made = hunt_alternative_make(schedule, trace, flips.items[i].receive,
                                          flips.items[i].rival, &alternative);
        explorer->partial |= !made;
        if (made && !is_covered(explorer, &alternative)) {
            alternative.lines = flips.items[i].lines;
            explorer->alternatives =
                base_reserve(explorer->alternatives, &explorer->alternative_capacity,
                             explorer->alternative_count + 1, sizeof alternative);
            explorer->alternatives[explorer->alternative_count++] = alternative;
        } else {
            hunt_alternative_free(&alternative);
        }
    }
    free(flips.items);
}

static void drop_covered(Explorer *explorer, const Schedule *schedule)
{
    size_t left = 0;
    for (size_t i = 0; i < explorer->alternative_count; i++) {
        if (hunt_alternative_is_covered(&explorer->alternatives[i], schedule))
            hunt_alternative_free(&explorer->alternatives[i]);
        else
            explorer->alternatives[left++] = explorer->alternatives[i];
    }
    explorer->alternative_count = left;
}

static bool is_worth_a_try(const Alternative *alternative)
{
    return alternative->tries < MAX_TRIES && hunt_alternative_can_be_forced(alternative);
}

static bool has_enough_alternatives(const Explorer *explorer)
{
    size_t count = 0;
    for (size_t i = 0; i < explorer->alternative_count; i++)
        count += is_worth_a_try(&explorer->alternatives[i]);
    return count >= ENOUGH_ALTERNATIVES;
}

void hunt_explorer_learn(Explorer *explorer, Trial *trial)
{
    const Schedule *schedule = trial->schedule;
    if (!schedule) {
        explorer->partial = explorer->given_up = true;
        return;
    }
    explorer->variations |= schedule->variations;
    for (size_t i = 0; i < explorer->schedule_count; i++)
        if (hunt_schedule_same_matching(explorer->schedules[i], schedule))
            return;
    explorer->matchings++;
    drop_covered(explorer, schedule);
    if (explorer->choice_count + schedule->choice_count > MAX_KEPT_CHOICES) {
        explorer->partial = true;
        return;
    }
    explorer->schedules = base_reserve(explorer->schedules, &explorer->schedule_capacity,
                                       explorer->schedule_count + 1, sizeof(Schedule *));
    schedule = explorer->schedules[explorer->schedule_count++] =
        hunt_schedule_share(trial->schedule);
    explorer->choice_count += schedule->choice_count;

    explorer->given_up |= (schedule->variations & VARIES_THREADS) != 0;
    bool wanted = !explorer->given_up && !(explorer->partial && has_enough_alternatives(explorer));
    Trace *trace = wanted ? hunt_trial_trace(trial) : NULL;
    explorer->given_up |= wanted && !trace;
    explorer->partial |= !trace;
    if (trace)
        add_alternatives(explorer, schedule, trace);
}

static uint64_t staleness(const Explorer *explorer, const Alternative *alternative)
{
    return (uint64_t)alternative->tries << 32 |
           (uintptr_t)base_map_get(&explorer->tries, alternative->lines, 0);
}

/* A bug is more likely at lines that have not been tried than at another visit to the same ones. */
Schedule *hunt_explorer_next(Explorer *explorer, unsigned *retries)
{
    Alternative *best = NULL;
    for (size_t i = 0; i < explorer->alternative_count; i++) {
        Alternative *alternative = &explorer->alternatives[i];
        if (is_worth_a_try(alternative) &&
            (!best || staleness(explorer, alternative) < staleness(explorer, best)))
            best = alternative;
    }
    if (!best)
        return NULL;
    base_map_put(&explorer->tries, best->lines, 0)->number++;
    *retries = best->tries++;
    return hunt_alternative_plan(best);
}

void hunt_explorer_free(Explorer *explorer)
{
    for (size_t i = 0; i < explorer->alternative_count; i++)
        hunt_alternative_free(&explorer->alternatives[i]);
    for (size_t i = 0; i < explorer->schedule_count; i++)
        hunt_schedule_free(explorer->schedules[i]);
    free(explorer->alternatives);
    free(explorer->schedules);
    base_map_clear(&explorer->tries);
}
