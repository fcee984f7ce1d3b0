#include "tools/supervise/seal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/outcome/summary.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

static void seal_rank(const Record *record, int rank, Sealing *sealing)
{
    RankFile file;
    bool opened = format_record_open_rank(record, rank, &file);
    sealing->unfinished += !file.status.finalized;
    sealing->incomplete += file.damage != DAMAGE_NONE || file.status.stopped_errno;
    if (opened && !format_record_rank_is_alive(&file) && !format_rank_seal(&file) &&
        !file.status.stopped_errno)
        base_remark("cannot seal %s: %s; keep %s with it", file.path, strerror(errno),
                    file.tail_path);
    format_rank_close(&file);
}

Sealing tool_seal_ranks(const Record *record)
{
    Sealing sealing = {0};
    for (int rank = 0; rank < record->size; rank++) {
        tool_progress("sealing", (uint64_t)rank, (uint64_t)record->size);
        seal_rank(record, rank, &sealing);
    }
    tool_progress_end();
    return sealing;
}

/* A node-local folder has no file at all of another host's ranks. */
static bool is_scattered(const RunSummary *summary)
{
    for (int rank = 0; rank < summary->record->size; rank++)
        if (summary->ranks[rank].damage == DAMAGE_MISSING)
            return true;
    return false;
}

static void print_gather_advice(const RunSummary *summary)
{
    char *dir = tool_text_quote(summary->record->dir);
    fprintf(stderr, "  If the rest is on other hosts, run this once on each: mpirr gather %s%s\n",
            dir, is_scattered(summary) ? " -o SHARED-FOLDER" : "");
    free(dir);
}

void tool_seal_report_incomplete(const char *name)
{
    Record record;
    if (!format_record_open(&record, name))
        return;
    RunSummary summary;
    tool_summary_skim(&summary, &record);
    base_remark("THE RECORD IS INCOMPLETE:");
    tool_summary_print_damage(stderr, &summary, "  ");
    if (tool_summary_was_remote(&summary) || is_scattered(&summary))
        print_gather_advice(&summary);
    tool_summary_free(&summary);
    format_record_close(&record);
}
