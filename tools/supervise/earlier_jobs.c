#include "tools/supervise/earlier_jobs.h"

#include <stdlib.h>

#include "libbase/variables.h"
#include "tools/supervise/verdict_text.h"
#include "tools/util/terminal.h"

/* Seconds that a job which has reached its end may last longer than it did in the record. */
static const double LONGEST_ENDING = 10;

struct EarlierJob {
    Record record;
    RunSummary summary;
    int first_slot;
    BoardSource source; /* has a board once the job is being watched */
    Monitor monitor;
    bool is_judged;
    double kill_time; /* when its ranks are to be killed, or 0 */
};

bool tool_earlier_jobs_open(EarlierJobs *earlier, const Record *record)
{
    *earlier = (EarlierJobs){.jobs = base_alloc((size_t)record->job_number, sizeof(EarlierJob))};
    for (; earlier->count + 1 < record->job_number; earlier->count++) {
        EarlierJob *job = &earlier->jobs[earlier->count];
        if (!format_record_open_job(&job->record, record, earlier->count + 1))
            return false;
        tool_summary_skim(&job->summary, &job->record);
        job->first_slot = record->size + earlier->slots;
        earlier->slots += job->record.size;
    }
    return true;
}

void tool_earlier_jobs_close(EarlierJobs *earlier)
{
    for (int i = 0; i < earlier->count; i++) {
        EarlierJob *job = &earlier->jobs[i];
        if (job->source.board)
            tool_board_source_close(&job->source);
        tool_monitor_free(&job->monitor);
        tool_summary_free(&job->summary);
        format_record_close(&job->record);
    }
    free(earlier->jobs);
    free(earlier->report);
}

const RunSummary *tool_earlier_jobs_summary(const EarlierJobs *earlier, int index)
{
    return &earlier->jobs[index].summary;
}

char *tool_earlier_jobs_variable(const EarlierJobs *earlier, const Record *record)
{
    Text list;
    FILE *out = tool_text_open(&list);
    for (int i = 0; i < earlier->count; i++)
        fprintf(out, "%d:%d:%d ", i + 1, earlier->jobs[i].first_slot, earlier->jobs[i].record.size);
    fprintf(out, "%d:0:%d %s", record->job_number, record->size,
            record->job_number < record->job_count ? "+" : "");
    char *text = tool_text_close(&list);
    char *setting = base_variable_setting(VARIABLE_JOBS, record->job_count > 1 ? text : NULL);
    free(text);
    return setting;
}

static BoardSource *source_of(EarlierJob *job, const Replay *replay)
{
    if (!job->source.board) {
        tool_board_source_open_part(&job->source, &job->summary, &replay->source, job->first_slot);
        tool_monitor_init(&job->monitor, tool_monitor_replay_rules(), tool_seconds());
    }
    return &job->source;
}

static bool next_has_begun(EarlierJobs *earlier, const Replay *replay)
{
    int index = earlier->current + 1;
    const BoardSource *next =
        index < earlier->count ? source_of(&earlier->jobs[index], replay) : &replay->source;
    for (int rank = 0; rank < next->size; rank++)
        if (tool_board_source_snapshot(next, rank).state != BOARD_ABSENT)
            return true;
    return false;
}

static Observation observe(EarlierJobs *earlier, const Replay *replay)
{
    EarlierJob *job = &earlier->jobs[earlier->current];
    Observation seen = tool_supervisor_observation(&replay->supervisor);
    /* First, so that the snapshots of a job that has ended are final. */
    seen.ended = seen.ended || next_has_begun(earlier, replay);
    tool_monitor_sample(&job->monitor, &source_of(job, replay)->base, tool_seconds());
    seen.ranks = job->monitor.ranks;
    seen.size = job->monitor.size;
    seen.since_progress = job->monitor.since_progress;
    seen.idle = job->monitor.idle;
    return seen;
}

static void add_report(EarlierJobs *earlier, const Evidence *evidence, Verdict *verdict)
{
    tool_judge_count(&evidence->job, verdict);
    char *own = tool_verdict_explain(evidence, verdict);
    char *report = base_format("%s%s%s", earlier->report ? earlier->report : "", own,
                               tool_verdict_is_faithful(verdict) ? "\nmpirr: " : "");
    free(own);
    free(earlier->report);
    earlier->report = report;
    earlier->caveats |= verdict->caveats;
}

/* Whatever ended the job in the record, such as the script's own time limit, gets the chance to do
 * so again: the script may act on the status. */
static void help_to_end(EarlierJob *job, const Verdict *verdict, const Record *next)
{
    if (verdict->kind == VERDICT_FAILED)
        tool_board_source_release_failed(&job->source, verdict->rank);
    long long lasted = format_meta_number(&next->meta, "time", 0) -
                       format_meta_number(&job->record.meta, "time", 0);
    job->kill_time = tool_seconds() + LONGEST_ENDING + (double)lasted / 1e9;
}

Verdict tool_earlier_jobs_judge(EarlierJobs *earlier, const Replay *replay, char *const *command)
{
    while (earlier->current < earlier->count) {
        EarlierJob *job = &earlier->jobs[earlier->current];
        Observation seen = observe(earlier, replay);
        tool_board_source_release_finalized(&job->source, &job->summary);
        Verdict verdict = tool_judge_replay(&seen, &job->summary, -1);
        if (!job->is_judged && verdict.kind != VERDICT_NONE) {
            job->is_judged = true;
            add_report(earlier,
                       &(Evidence){.summary = &job->summary,
                                   .job = seen,
                                   .source = &job->source,
                                   .command = command,
                                   .is_recorded_command = true},
                       &verdict);
            if (!tool_verdict_is_faithful(&verdict))
                return (Verdict){.kind = verdict.kind, .status = verdict.status, .rank = -1};
            bool is_last = earlier->current + 1 == earlier->count;
            help_to_end(job, &verdict, is_last ? replay->source.record : &job[1].record);
        }
        if (job->kill_time && tool_seconds() > job->kill_time) {
            tool_board_source_kill(&job->source);
            job->kill_time = 0;
        }
        if (!seen.ended && !seen.interrupted)
            break;
        earlier->current++;
    }
    return (Verdict){.rank = -1};
}
