/* What two records of one size differ in, as far as that shows without a replay. */
#ifndef TOOLS_ANALYSIS_CONTRAST_H
#define TOOLS_ANALYSIS_CONTRAST_H

#include "tools/analysis/difference.h"

typedef struct {
    bool identical; /* in every call, send and poll, so traces would show nothing */

    /* The lowest rank whose events differ, apart from polls and sends; or -1. A text is NULL where
     * the record has ended. */
    int rank;
    uint64_t positions[RUNS];
    char *events[RUNS];

    /* For each rank, whether these differ. */
    bool *endings, *polls, *clocks;
    uint64_t failed_polls[RUNS];
} Contrast;

/* False, after a remark, if a rank cannot be read whole. It must be freed either way. */
bool analysis_contrast_find(const Record records[RUNS], Contrast *contrast);
void analysis_contrast_free(Contrast *contrast);

#endif
