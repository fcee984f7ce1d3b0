#include "tools/supervise/replay.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"
#include "tools/util/symbols.h"
#include "tools/supervise/advice.h"
#include "tools/supervise/output.h"

/* Seconds from SIGTERM to SIGKILL. */
static const double GRACE = 3;

const char *tool_replay_enterable(const char *directory)
{
    if (!directory || access(directory, X_OK) == 0)
        return directory;
    base_remark("cannot enter the recorded folder %s: %s; replaying in this one", directory,
                strerror(errno));
    return NULL;
}

static bool start_job(Replay *replay, JobSpec job)
{
    Words variables = {0};
    tool_words_extend(&variables, job.variables);
    tool_words_add(&variables, tool_board_source_variable(&replay->source));
    tool_tree_add_variables(&(TreeChoice){.in_place = replay->plan.files.in_place}, &variables);
    if (replay->plan.takes_agents)
        replay->source.hosts =
            tool_replay_hosts_open(replay->source.board, job.command, &variables);
    else
        tool_words_add(&variables, base_variable_setting(VARIABLE_SUPERVISOR, NULL));
    job.variables = variables.items;
    job.tree = replay->tree;
    bool started = tool_supervisor_start(&replay->supervisor, &job, &replay->source.base,
                                         tool_monitor_replay_rules());
    replay->supervisor.hosts = replay->source.hosts;
    tool_words_free(&variables);
    return started;
}

static void remove_folders(Replay *replay)
{
    tool_tree_remove(replay->own_tree);
    if (replay->scratch.folder)
        tool_draft_close(&replay->scratch);
}

Replay *tool_replay_start(const ReplayPlan *plan, const JobSpec *job)
{
    Replay *replay = base_alloc(1, sizeof *replay);
    *replay = (Replay){.plan = *plan, .verdict = {.rank = -1}};
    if (!job->tree && !plan->files.in_place)
        replay->own_tree = tool_tree_make(plan->record, job->directory, plan->files.outputs,
                                          plan->spans_hosts ? plan->record : NULL, job->silent);
    replay->tree = job->tree ? job->tree : replay->own_tree;
    /* In either folder, the board is removed even if mpirr is killed. */
    if (!replay->tree && plan->files.in_place)
        tool_draft_open_temporary(&replay->scratch, "board");
    const char *folder = replay->tree ? replay->tree->root : replay->scratch.folder;
    if (folder &&
        tool_board_source_open(&replay->source, plan->recorded, plan->spare_slots, folder)) {
        if (start_job(replay, *job)) {
            replay->home = replay->tree ? base_format("%s", replay->tree->home)
                                        : realpath(job->directory ? job->directory : ".", NULL);
            return replay;
        }
        tool_board_source_close(&replay->source);
    }
    remove_folders(replay);
    free(replay);
    return NULL;
}

uint64_t tool_replay_calls(const Replay *replay)
{
    Observation job = tool_supervisor_observation(&replay->supervisor);
    uint64_t calls = 0;
    for (int rank = 0; rank < job.size; rank++)
        calls += job.ranks[rank].calls;
    return calls;
}

static void remark_on_send(Replay *replay, int rank)
{
    RankDetails details;
    tool_board_source_details(&replay->source, rank, &details);
    const ChangedSend *changed = &details.changed_send;
    char *send = tool_symbols_describe(changed->send.module.path, changed->send.module.build_id,
                                       changed->send.address);
    char *completion =
        tool_symbols_describe(changed->completion.module.path, changed->completion.module.build_id,
                              changed->completion.address);
    char *text = control_board_describe_send(changed, rank, send, completion);
    base_remark("%s", text);
    free(text);
    free(completion);
    free(send);
}

static void blame_threads(const ReplayPlan *plan, Verdict *verdict)
{
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "%s\n", verdict->report);
    if (plan->recorded)
        tool_advice_print_threads_in(out, plan->recorded->record);
    else
        tool_advice_print_threads(out, plan->extract);
    free(verdict->report);
    verdict->report = tool_text_close(&text);
    verdict->report[text.size - 1] = '\0';
}

static void explain_output(const Replay *replay, const Observation *job, Verdict *verdict)
{
    const RunSummary *recorded = replay->plan.recorded;
    ReplayedFiles replayed = {replay->tree, replay->home,
                              verdict->kind == VERDICT_FINISHED && job->ended,
                              replay->plan.is_recorded_command};
    OtherFiles others =
        recorded ? tool_other_files_compare(recorded->record, &replayed) : (OtherFiles){0};
    bool is_unexplained =
        tool_output_explain(&replay->source, recorded ? job->size : 1, &others, verdict);
    free(others.list);
    is_unexplained |= verdict->caveats & CAVEAT_ORDER && !verdict->is_rebuilt;
    if (is_unexplained && tool_verdict_is_faithful(verdict) &&
        (!recorded || replay->plan.is_recorded_command) &&
        (!verdict->caveats || (verdict->caveats & ~(uint32_t)CAVEAT_CLOCKS) == CAVEAT_ORDER))
        blame_threads(&replay->plan, verdict);
}

static void settle(Replay *replay, Verdict verdict)
{
    tool_replay_hosts_flush(replay->source.hosts);
    Observation job = tool_supervisor_observation(&replay->supervisor);
    tool_judge_count(&job, &verdict);
    if (verdict.caveats & CAVEAT_SEND_BUFFER) {
        int rank = 0;
        while (!(job.ranks[rank].caveats & CAVEAT_SEND_BUFFER))
            rank++;
        remark_on_send(replay, rank);
        verdict.status = verdict.status ? verdict.status : EXIT_MPIRR;
    }
    if (replay->tree && control_tree_has_problems(replay->tree)) {
        control_tree_print_problems(replay->tree);
        verdict.caveats |= CAVEAT_FILES;
        verdict.status = verdict.status ? verdict.status : EXIT_MPIRR;
    }
    if (format_record_has_nested_job(replay->plan.record))
        verdict.caveats |= CAVEAT_NESTED;
    replay->plan.kind->explain(replay, &verdict);
    explain_output(replay, &job, &verdict);
    replay->verdict = verdict;
}

static void stop_job(Replay *replay)
{
    tool_job_stop(&replay->supervisor.job, replay->plan.kill_at_once ? 0 : GRACE);
}

VerdictKind tool_replay_poll(Replay *replay)
{
    const ReplayKind *kind = replay->plan.kind;
    if (replay->verdict.kind != VERDICT_NONE) {
        tool_supervisor_wait(&replay->supervisor);
        return replay->verdict.kind;
    }
    tool_supervisor_poll(&replay->supervisor);
    Observation job = tool_supervisor_observation(&replay->supervisor);
    Verdict verdict = kind->judge(replay, &job);
    if (verdict.kind == VERDICT_NONE)
        return VERDICT_NONE;
    settle(replay, verdict);
    if (!replay->plan.hold) {
        if (kind->wind_down)
            kind->wind_down(replay);
        stop_job(replay);
    }
    return replay->verdict.kind;
}

Verdict tool_replay_finish(Replay *replay)
{
    if (replay->verdict.kind == VERDICT_NONE) {
        tool_monitor_sample(&replay->supervisor.monitor, &replay->source.base, tool_seconds());
        settle(replay, (Verdict){.kind = VERDICT_INTERRUPTED, .status = EXIT_MPIRR, .rank = -1});
    }
    stop_job(replay);
    Verdict verdict = replay->verdict;
    tool_supervisor_free(&replay->supervisor);
    tool_board_source_close(&replay->source);
    remove_folders(replay);
    if (replay->plan.kind->free_context)
        replay->plan.kind->free_context(replay->plan.context);
    free(replay->home);
    free(replay);
    return verdict;
}

Verdict tool_replay_complete(Replay *replay)
{
    if (!replay)
        return (Verdict){
            .kind = VERDICT_ERROR, .status = EXIT_MPIRR, .rank = -1, .report = base_alloc(1, 1)};
    while (tool_replay_poll(replay) == VERDICT_NONE)
        continue;
    return tool_replay_finish(replay);
}
