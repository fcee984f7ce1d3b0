/* The backward walk that finds races. It carries each moment's future to the moment's causes, so
 * that at a receive's posting it knows which sends had to wait for the receive's match. */
#ifndef TOOLS_ANALYSIS_SWEEP_H
#define TOOLS_ANALYSIS_SWEEP_H

#include "tools/analysis/rivals.h"

typedef enum {
    RACE_MATCH,       /* it could have matched another message */
    RACE_CANCEL_WON,  /* it was cancelled, and could have matched first */
    RACE_CANCEL_LOST, /* it matched, and could have been cancelled first; there may be no rival */
} RaceKind;

typedef struct {
    RaceKind kind;
    int rank;
    uint32_t receive;       /* in Trace.receives, which has its position in the record */
    bool before_failure;    /* its outcome is in the failure's causal past */
    const uint32_t *rivals; /* in Trace.messages, by rising sender */
    uint32_t rival_count;
} Race;

/* The race has its kind, rank, receive and number of rivals. */
typedef void SweepVisitor(Race *race, const Rival *rivals, void *context);

void analysis_sweep_run(const Trace *trace, SweepVisitor *visit, void *context);

#endif
