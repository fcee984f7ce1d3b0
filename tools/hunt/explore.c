#include "tools/hunt/explore.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/order.h"
#include "tools/analysis/races.h"

enum {
    MAX_TRIES = 2,
    MAX_KEPT_MOVES = 4 * SCRIPT_MAX_MOVES,
    MAX_FLIPS = 1 << 20,
    MAX_LEADS = 1 << 14,
    /* Making a lead takes a pass over the trace, so a long run yields only a sample. */
    STEPS_PER_RUN = 1 << 24,
    MIN_LEADS = 16,
    /* Once a sample is all there can be, a run is traced only while leads are this scarce. */
    ENOUGH_LEADS = 64,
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
    const TraceMessage *messages = flips->trace->messages;
    return index == TRACE_NONE ? 0
                               : label_of(flips, messages[index].sender, messages[index].send_call);
}

/* Past MAX_FLIPS, they are a uniform sample. */
static void add_flip(Flips *flips, const Race *race, uint32_t rival)
{
    const TraceReceive *receive = &flips->trace->receives[race->receive];
    uint64_t sends = base_hash(send_label(flips, receive->message), send_label(flips, rival));
    Flip flip = {race->receive, rival,
                 base_hash(label_of(flips, race->rank, receive->post_call), sends),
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

static bool is_covered(const Explorer *explorer, const Lead *lead)
{
    for (size_t i = 0; i < explorer->script_count; i++)
        if (hunt_lead_is_covered(lead, explorer->scripts[i]))
            return true;
    return false;
}

static void add_leads(Explorer *explorer, const Script *script, Trace *trace)
{
    Flips flips = {.trace = trace, .seed = explorer->seed + explorer->matchings};
    find_flips(trace, &flips);
    size_t cost = 1 + trace->order->step_count + (size_t)trace->size;
    size_t limit = MIN(MAX(MIN_LEADS, STEPS_PER_RUN / cost), MAX_LEADS - explorer->lead_count);
    explorer->partial |= flips.seen > limit;
    for (size_t i = 0; i < MIN(flips.count, limit); i++) {
        Lead lead;
        bool made =
            hunt_lead_make(script, trace, flips.items[i].receive, flips.items[i].rival, &lead);
        explorer->partial |= !made;
        if (made && !is_covered(explorer, &lead)) {
            lead.lines = flips.items[i].lines;
            explorer->leads = base_reserve(explorer->leads, &explorer->lead_capacity,
                                           explorer->lead_count + 1, sizeof lead);
            explorer->leads[explorer->lead_count++] = lead;
        } else {
            hunt_lead_free(&lead);
        }
    }
    free(flips.items);
}

static void drop_covered(Explorer *explorer, const Script *script)
{
    size_t left = 0;
    for (size_t i = 0; i < explorer->lead_count; i++) {
        if (hunt_lead_is_covered(&explorer->leads[i], script))
            hunt_lead_free(&explorer->leads[i]);
        else
            explorer->leads[left++] = explorer->leads[i];
    }
    explorer->lead_count = left;
}

static bool is_worth_a_try(const Lead *lead)
{
    return lead->tries < MAX_TRIES && hunt_lead_can_be_forced(lead);
}

static bool has_enough_leads(const Explorer *explorer)
{
    size_t count = 0;
    for (size_t i = 0; i < explorer->lead_count; i++)
        count += is_worth_a_try(&explorer->leads[i]);
    return count >= ENOUGH_LEADS;
}

void hunt_explorer_learn(Explorer *explorer, Trial *trial)
{
    const Script *script = trial->script;
    if (!script) {
        explorer->partial = explorer->given_up = true;
        return;
    }
    explorer->variations |= script->variations;
    for (size_t i = 0; i < explorer->script_count; i++)
        if (hunt_script_same_matching(explorer->scripts[i], script))
            return;
    explorer->matchings++;
    drop_covered(explorer, script);
    if (explorer->choice_count + script->choice_count > MAX_KEPT_MOVES) {
        explorer->partial = true;
        return;
    }
    explorer->scripts = base_reserve(explorer->scripts, &explorer->script_capacity,
                                     explorer->script_count + 1, sizeof(Script *));
    script = explorer->scripts[explorer->script_count++] = hunt_script_share(trial->script);
    explorer->choice_count += script->choice_count;

    explorer->given_up |= (script->variations & VARIES_THREADS) != 0;
    bool wanted = !explorer->given_up && !(explorer->partial && has_enough_leads(explorer));
    Trace *trace = wanted ? hunt_trial_trace(trial) : NULL;
    explorer->given_up |= wanted && !trace;
    explorer->partial |= !trace;
    if (trace)
        add_leads(explorer, script, trace);
}

static uint64_t staleness(const Explorer *explorer, const Lead *lead)
{
    return (uint64_t)lead->tries << 32 | (uintptr_t)base_map_get(&explorer->tries, lead->lines, 0);
}

/* A bug is more likely at lines that have not been tried than at another visit to the same ones. */
Script *hunt_explorer_next(Explorer *explorer, unsigned *retries)
{
    Lead *best = NULL;
    for (size_t i = 0; i < explorer->lead_count; i++) {
        Lead *lead = &explorer->leads[i];
        if (is_worth_a_try(lead) &&
            (!best || staleness(explorer, lead) < staleness(explorer, best)))
            best = lead;
    }
    if (!best)
        return NULL;
    base_map_put(&explorer->tries, best->lines, 0)->number++;
    *retries = best->tries++;
    return hunt_lead_plan(best);
}

void hunt_explorer_free(Explorer *explorer)
{
    for (size_t i = 0; i < explorer->lead_count; i++)
        hunt_lead_free(&explorer->leads[i]);
    for (size_t i = 0; i < explorer->script_count; i++)
        hunt_script_free(explorer->scripts[i]);
    free(explorer->leads);
    free(explorer->scripts);
    base_map_clear(&explorer->tries);
}
