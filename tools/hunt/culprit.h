/* Narrows the differences between a failing run and a passing one down to those that matter.
 *
 * Each experiment forces some of the failing run's choices, keeps to the passing run wherever that
 * is still possible, and looks for the same failure. The search is delta debugging. If threads
 * were held up in the failing run, those holds are the first suspects. Where chance has a say, a
 * run that passes proves nothing and is made again, and what is left is checked in further runs.
 */
#ifndef TOOLS_HUNT_CULPRIT_H
#define TOOLS_HUNT_CULPRIT_H

#include "tools/hunt/trial.h"

typedef struct {
    int rank;
    uint32_t position; /* of a choice, or of a hold among the failing run's */
} Suspect;

/* From the least sure to the most. */
typedef enum {
    CULPRIT_NONE,       /* no choice differs or can be compared, and no hold was seen to fail */
    CULPRIT_SUSPECTED,  /* each rank's first difference; forcing them was not seen to fail */
    CULPRIT_DOUBTFUL,   /* forcing them has failed, but that may have been chance */
    CULPRIT_SUFFICIENT, /* forcing them fails, and the experiments ran out */
    CULPRIT_MINIMAL,    /* forcing them fails, and leaving out any one does not */
} CulpritKind;

typedef struct {
    CulpritKind kind;
    Suspect *suspects; /* by rank and position */
    size_t count;
    ThreadNote *orders; /* if the suspects are holds, what came of each */
    bool is_cut_short;  /* by a signal, or by a run that could not be made */
} Culprit;

Culprit hunt_culprit_find(HuntSetup *setup, Trial *failing, Trial *passing, Handovers *handovers,
                          unsigned experiments);
void hunt_culprit_free(Culprit *culprit);

/* These trace both runs, for the source lines. */
void hunt_culprit_print(const Culprit *culprit, Trial *failing, Trial *passing);
json_t *hunt_culprit_json(const Culprit *culprit, Trial *failing, Trial *passing);

#endif
