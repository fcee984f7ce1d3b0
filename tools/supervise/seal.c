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
    if (!file.status.finalized)
        sealing->unfinished_job = record->job_number;
    if (!sealing->failed_job && (!file.status.finalized || format_status_failed(&file.status)))
        sealing->failed_job = record->job_number;
    sealing->incomplete += file.damage != DAMAGE_NONE || file.status.stopped_errno;
    /* Another host's tail may be stale here, with nothing to show it. */
    bool is_local = format_meta_identity(&file.meta).machine == base_identity_machine();
    if (opened && is_local && !format_record_rank_is_alive(&file) && !format_rank_seal(&file) &&
        !file.status.stopped_errno)
        base_remark("cannot seal %s: %s; keep %s with it", file.path, strerror(errno),
                    file.tail_path);
    format_rank_close(&file);
}

static void seal_job(const Record *record, Sealing *sealing)
{
    for (int rank = 0; rank < record->size; rank++) {
        tool_progress("sealing", (uint64_t)rank, (uint64_t)record->size);
        seal_rank(record, rank, sealing);
    }
    tool_progress_end();
}

Sealing tool_seal_ranks(const Record *record)
{
    Sealing sealing = {0};
    for (int number = 1; number <= record->job_count; number++) {
        Record job;
        char *problem;
        if (format_record_try_open_job(&job, record, number, &problem))
            seal_job(&job, &sealing);
        else
            sealing.incomplete++;
        free(problem);
        format_record_close(&job);
    }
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

/* Jobs are mostly damaged for one reason, so only the first is described. */
static void report_job(const Record *job, int *damaged)
{
    RunSummary summary;
    tool_summary_skim(&summary, job);
    if (!summary.damaged || !(*damaged)++) {
        tool_summary_print_damage(stderr, &summary, "  ");
        if ((summary.damaged && tool_summary_was_remote(&summary)) || is_scattered(&summary))
            print_gather_advice(&summary);
    }
    tool_summary_free(&summary);
}

void tool_seal_report_incomplete(const Record *record)
{
    base_remark("THE RECORD IS INCOMPLETE:");
    int damaged = 0;
    for (int number = 1; number <= record->job_count; number++) {
        Record job;
        if (format_record_open_job(&job, record, number)) {
            report_job(&job, &damaged);
            format_record_close(&job);
        }
    }
    if (damaged > 1)
        fprintf(stderr, "  and %d more job%s, which 'mpirr check' lists\n", damaged - 1,
                tool_plural((uint64_t)damaged - 1));
}
