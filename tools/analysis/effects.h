/* What a backward walk has learnt of each match or send, from the first of its effects that the
 * walk passes until it passes the posting or the send itself. Few are between the two at a time, so
 * the table is in pages, each of which exists only while one of its items is in use. */
#ifndef TOOLS_ANALYSIS_EFFECTS_H
#define TOOLS_ANALYSIS_EFFECTS_H

#include "tools/analysis/future.h"

/* The future of a match or a send. Keeping the receiver's own point apart lets all the receives
 * that a rank completes between two sends share one future. */
typedef struct {
    Future future;
    uint32_t receiver_point;
} Effects;

enum { EFFECTS_PER_PAGE = 256 };

typedef struct {
    uint32_t left; /* items that have not been taken */
    Effects items[EFFECTS_PER_PAGE];
} EffectsPage;

typedef struct {
    EffectsPage **pages;
    uint32_t count;
} EffectsTable;

EffectsTable analysis_effects_open(uint32_t count);
void analysis_effects_close(EffectsTable *table);
void analysis_effects_add_page(EffectsTable *table, uint32_t page);

/* An item starts empty, and stays where it is until it is taken. */
static inline Effects *analysis_effects_at(EffectsTable *table, uint32_t index)
{
    if (UNLIKELY(!table->pages[index / EFFECTS_PER_PAGE]))
        analysis_effects_add_page(table, index / EFFECTS_PER_PAGE);
    return &table->pages[index / EFFECTS_PER_PAGE]->items[index % EFFECTS_PER_PAGE];
}

/* An item's last use. The caller drops the future. */
Effects analysis_effects_take(EffectsTable *table, uint32_t index);

#endif
