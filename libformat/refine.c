#include "libformat/refine.h"

#include <string.h>

#include "libbase/scratch.h"
#include "libformat/unroll.h"

/* The work goes by events, and by pairs of symbols. Only an irregular stream repays it. */
enum { LEAST_RUNS = 1024, MOST_EVENTS_PER_RUN = 6, MOST_SYMBOLS = 128 };

/* A new symbol costs about as much as this many runs. */
enum { SYMBOL_COST = 12 };

/* A symbol, where it comes after one other. */
typedef struct {
    uint32_t surprises;     /* times that what followed was not what last followed the symbol */
    uint32_t own_surprises; /* and not what last followed the pair */
    uint16_t follower;
    uint16_t symbol; /* in the refined model */
} Pair;

typedef struct {
    uint16_t *events;
    size_t count;
    Pair *pairs; /* a row for each earlier symbol */
    size_t row;
} Study;

static void count_surprises(const Study *study)
{
    uint16_t followers[MOST_SYMBOLS] = {0};
    for (size_t i = 0, before = 0; i + 1 < study->count; before = study->events[i++]) {
        uint16_t symbol = study->events[i];
        uint16_t follower = study->events[i + 1];
        Pair *pair = &study->pairs[before * study->row + symbol];
        pair->surprises += follower != followers[symbol];
        pair->own_surprises += follower != pair->follower;
        followers[symbol] = pair->follower = follower;
    }
}

/* False if no pair deserves a symbol. */
static bool choose_symbols(const Study *study, const Model *model, Model *refined)
{
    memcpy(refined->symbols, model->symbols, model->symbol_count * sizeof(Event));
    refined->symbol_count = model->symbol_count;
    for (size_t symbol = 0; symbol < study->row; symbol++) {
        for (size_t before = 0; before < study->row; before++) {
            Pair *pair = &study->pairs[before * study->row + symbol];
            pair->symbol = (uint16_t)symbol;
            if (pair->surprises > SYMBOL_COST + 2 * pair->own_surprises) {
                pair->symbol = (uint16_t)refined->symbol_count++;
                refined->symbols[pair->symbol] = model->symbols[symbol];
            }
        }
    }
    return refined->symbol_count > model->symbol_count;
}

_Static_assert(MOST_SYMBOLS + MODEL_RUNS / SYMBOL_COST <= MODEL_SYMBOLS, "the new symbols fit");

/* False if that takes `limit` runs or more. */
static bool make_runs(const Study *study, Model *refined, uint32_t limit)
{
    Run none = {0};
    Run **open = base_scratch_take(refined->symbol_count * sizeof(Run *));
    for (uint32_t i = 0; i < refined->symbol_count; i++)
        open[i] = &none;
    uint32_t runs = 0;
    uint16_t context = 0;
    for (size_t i = 0, before = 0; i < study->count && runs < limit; before = study->events[i++]) {
        uint16_t symbol = study->pairs[before * study->row + study->events[i]].symbol;
        if (open[context]->symbol == symbol)
            open[context]->count++;
        else
            *(open[context] = &refined->runs[runs++]) = (Run){context, symbol, 1};
        context = symbol;
    }
    base_scratch_return(open);
    refined->run_count = runs;
    return runs < limit;
}

bool format_model_refine(const Model *model, Model *refined)
{
    if (model->run_count < LEAST_RUNS || model->symbol_count > MOST_SYMBOLS)
        return false;
    size_t limit = (size_t)MOST_EVENTS_PER_RUN * model->run_count;
    size_t pairs_size = sizeof(Pair) * model->symbol_count * model->symbol_count;
    Study study = {.events = base_scratch_take(limit * sizeof(uint16_t)),
                   .pairs = memset(base_scratch_take(pairs_size), 0, pairs_size),
                   .row = model->symbol_count};
    study.count = format_model_unroll(model, study.events, limit);
    count_surprises(&study);
    bool pays =
        choose_symbols(&study, model, refined) && make_runs(&study, refined, model->run_count);
    if (pays) {
        refined->value_bytes = model->value_bytes;
        memcpy(refined->values, model->values, model->value_bytes);
    }
    base_scratch_return(study.pairs);
    base_scratch_return(study.events);
    return pays;
}
