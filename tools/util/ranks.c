#include "tools/util/ranks.h"

#include <stdlib.h>

#include "libbase/support.h"

bool tool_ranks_check(const RankList *list, const Record *record)
{
    for (size_t i = 0; i < list->count; i++)
        if (!format_record_has_rank(record, list->ranges[i].last))
            return false;
    return true;
}

bool tool_ranks_has(const RankList *list, int rank)
{
    for (size_t i = 0; i < list->count; i++)
        if (rank >= list->ranges[i].first && rank <= list->ranges[i].last)
            return true;
    return list->count == 0;
}

bool *tool_ranks_flags(const RankList *list, int size)
{
    bool *flags = base_alloc((size_t)size, sizeof *flags);
    for (int rank = 0; rank < size; rank++)
        flags[rank] = tool_ranks_has(list, rank);
    return flags;
}
