/* Finds the communicators whose members did not make the same collective calls.
 *
 * MPI wants every member to make the same collectives in the same order, and checks nothing. A rank
 * that skips one may hang the job much later, or not at all:
 *
 *     rank 0    MPI_Allreduce   MPI_Barrier
 *     rank 1    MPI_Barrier
 *
 * Each rank's calls on a communicator are boiled down to a count and a digest while its events are
 * read. Only where those differ are two ranks read again, side by side, to find the call.
 *
 * Memory does not grow with the run. The first few hundred communicators are followed one by one.
 * The others go into a fixed table of sums, with weights that cancel when all members agree, and
 * those whose sum is not zero are followed in a second reading.
 */
#ifndef TOOLS_OUTCOME_COLLECTIVES_H
#define TOOLS_OUTCOME_COLLECTIVES_H

#include "tools/outcome/outcome.h"

typedef struct CollectiveAudit CollectiveAudit;

CollectiveAudit *tool_collectives_start(RunSummary *summary);

/* For each step of a rank, and then once for that rank, whose `events` and status are known. */
void tool_collectives_add_step(CollectiveAudit *audit, const History *history, const Step *step);
void tool_collectives_end_rank(CollectiveAudit *audit, const History *history);

/* Once the outcome is known: fills in the summary's `mismatches`, and frees the audit. */
void tool_collectives_finish(CollectiveAudit *audit);

/* Whether two members' calls can be parts of one collective. Roots are as in events. */
bool tool_collectives_agree(const HistoryComm *comm, unsigned call, int32_t root,
                            unsigned other_call, int32_t other_root);

#endif
