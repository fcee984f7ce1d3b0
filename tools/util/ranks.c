#include "tools/util/ranks.h"

#include <stdlib.h>

#include "tools/util/cli.h"

void tool_ranks_add(RankList *list, const char *text)
{
    for (const char *at = text;; at++) {
        char *end;
        RankRange range = {.first = strtoll(at, &end, 10)};
        bool valid = end > at && range.first >= 0;
        range.last = *end == '-' ? strtoll(at = end + 1, &end, 10) : range.first;
        if (!valid || end == at || range.last < range.first || (*end && *end != ','))
            tool_cli_refuse("--rank takes ranks such as 3 or 0,4-7, not '%s'", text);
        list->ranges = base_resize(list->ranges, list->count + 1, sizeof range);
        list->ranges[list->count++] = range;
        if (!*(at = end))
            return;
    }
}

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
