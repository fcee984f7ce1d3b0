/* Finds the receives and probes that could have had another outcome.
 *
 * A message is a receive's rival if MPI allows a run in which the receive takes it, and every match
 * made before then is as recorded. A receive has at most one rival from each sender, because
 * messages do not overtake. Rivals can far outnumber messages, so only their counts are kept; a
 * caller that wants each one passes a visitor.
 */
#ifndef TOOLS_ANALYSIS_RACES_H
#define TOOLS_ANALYSIS_RACES_H

#include "tools/analysis/sweep.h"

/* The sends from one line that a group's receives matched or could have matched. */
typedef struct {
    uint32_t place;
    uint16_t call;
    uint64_t matched, rivalled; /* how many of the group's receives */
    bool *senders;              /* for each rank, whether it sent such a rival */
} RaceSend;

/* The races of one kind at one line. */
typedef struct {
    RaceKind kind;
    uint32_t place;
    uint16_t call;
    uint64_t count, before_failure;
    bool *ranks;     /* for each rank, whether it has one */
    Race example;    /* the last before the failure, or else the first */
    RaceSend *sends; /* the most rivalled first */
    size_t send_count;
} RaceGroup;

/* The -any or -some calls at one line that had several requests to choose from. */
typedef struct {
    uint32_t place;
    uint16_t call;
    uint64_t count, before_failure;
    bool *ranks;
} ChoiceGroup;

typedef struct {
    uint64_t count;     /* receives and probes that race */
    uint64_t wildcards; /* those that named no source, racing or not */
    RaceGroup *groups;  /* those before the failure first, and the nearest to it first of all */
    size_t group_count;
    ChoiceGroup *choices;
    size_t choice_count;
    bool has_one_sided;    /* the run has one-sided calls, whose order is not searched */
    bool has_failed_polls; /* nor is whether a poll could have had another outcome */
} Races;

/* Sees each race once, a rank's latest first. The race lasts until it returns. */
typedef void RaceVisitor(const Race *race, void *context);

/* Also sets RECEIVE_RACES in the trace. `visit` may be NULL. */
void analysis_races_find(Trace *trace, RaceVisitor *visit, void *context, Races *races);
void analysis_races_free(Races *races);

#endif
