/* A list of ranks as the user gives it, such as "0,4-7". A zeroed one is empty. */
#ifndef TOOLS_UTIL_RANKS_H
#define TOOLS_UTIL_RANKS_H

#include "libformat/record.h"

typedef struct {
    long long first, last;
} RankRange;

typedef struct RankList {
    RankRange *ranges;
    size_t count;
} RankList;

/* False, after a remark, unless the record has them all. */
bool tool_ranks_check(const RankList *list, const Record *record);

/* An empty list has every rank. */
bool tool_ranks_has(const RankList *list, int rank);

/* tool_ranks_has for each rank of a job. The caller frees it. */
bool *tool_ranks_flags(const RankList *list, int size);

#endif
