#include "tools/analysis/effects.h"

#include <stdlib.h>
#include <sys/param.h>

static uint32_t page_count(uint32_t count)
{
    return howmany(count, EFFECTS_PER_PAGE);
}

EffectsTable analysis_effects_open(uint32_t count)
{
    return (EffectsTable){(EffectsPage **)base_alloc(page_count(count), sizeof(EffectsPage *)),
                          count};
}

void analysis_effects_close(EffectsTable *table)
{
    for (uint32_t i = 0; i < page_count(table->count); i++)
        free(table->pages[i]);
    free((void *)table->pages);
}

void analysis_effects_add_page(EffectsTable *table, uint32_t page)
{
    EffectsPage *added = table->pages[page] = base_resize(NULL, 1, sizeof *added);
    added->left = MIN(table->count - page * EFFECTS_PER_PAGE, EFFECTS_PER_PAGE);
    for (size_t i = 0; i < EFFECTS_PER_PAGE; i++)
        added->items[i] = (Effects){0, TRACE_NONE};
}

Effects analysis_effects_take(EffectsTable *table, uint32_t index)
{
    Effects effects = *analysis_effects_at(table, index);
    EffectsPage **page = &table->pages[index / EFFECTS_PER_PAGE];
    if (!--(*page)->left) {
        free(*page);
        *page = NULL;
    }
    return effects;
}
