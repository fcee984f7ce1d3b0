/* The backward walk that finds races. It carries each moment's future to the moment's causes, so
 * that at a receive's posting it knows which sends had to wait for the receive's match. */
#ifndef TOOLS_ANALYSIS_SWEEP_H
#define TOOLS_ANALYSIS_SWEEP_H

#include "tools/analysis/races.h"
#include "tools/analysis/rivals.h"

/* The race has its kind, rank, receive and number of rivals. */
typedef void SweepVisitor(Race *race, const Rival *rivals, void *context);

void analysis_sweep_run(const Trace *trace, SweepVisitor *visit, void *context);

#endif
