#include "libformat/unroll.h"

#include <string.h>

#include "libbase/scratch.h"

/* Runs are numbered from 1 here, and 0 is none. */
typedef struct {
    struct {
        uint32_t used;
        uint16_t run;
    } contexts[MODEL_SYMBOLS];
    uint16_t next_run[MODEL_RUNS + 1];
} Walk;

size_t format_model_unroll(const Model *model, uint16_t *symbols, size_t limit)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < model->run_count; i++)
        total += model->runs[i].count;
    if (total > limit)
        return 0;

    Walk *walk = base_scratch_take(sizeof *walk);
    memset(walk->contexts, 0, model->symbol_count * sizeof *walk->contexts);
    for (uint32_t run = model->run_count; run > 0; run--) {
        uint16_t *first = &walk->contexts[model->runs[run - 1].context].run;
        walk->next_run[run] = *first;
        *first = (uint16_t)run;
    }
    size_t count = 0;
    for (__auto_type context = &walk->contexts[0]; context->run;) {
        const Run *run = &model->runs[context->run - 1];
        if (++context->used == run->count) {
            context->used = 0;
            context->run = walk->next_run[context->run];
        }
        symbols[count++] = run->symbol;
        context = &walk->contexts[run->symbol];
    }
    base_scratch_return(walk);
    return count == total ? count : 0;
}
