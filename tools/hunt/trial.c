#include "tools/hunt/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "libformat/answer.h"
#include "tools/analysis/order.h"
#include "tools/hunt/folder.h"
#include "tools/launch/launcher.h"
#include "tools/supervise/record_job.h"
#include "tools/supervise/replay_job.h"
#include "tools/util/terminal.h"
#include "tools/util/folder.h"
#include "tools/trace/store.h"

enum { RETRY_FACTOR = 4, GRACE_FACTOR = 2 };

/* A rival is sent within about the length of a run, if it is sent at all. */
static const double EXTRA_PATIENCE = 0.5;

/* A launcher that gets a signal while it starts may never end, and nobody sees what it prints. */
static const double LONGEST_ENDING = 1;

/* The first run reads mpirr's own input, and the rest read the copy that its record kept. */
static int open_input(const HuntSetup *setup)
{
    if (setup->started == 1 && !isatty(STDIN_FILENO))
        return STDIN_FILENO;
    int fd = hunt_folder_open(setup->dir, "stdin", O_RDONLY);
    return fd >= 0 ? fd : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool is_overdue(const HuntSetup *setup)
{
    return setup->deadline && tool_seconds() >= setup->deadline;
}

/* Returns false if the job had to be stopped. */
static bool record(const HuntSetup *setup, const Trial *trial, Steering steering,
                   RecordingResult *result)
{
    char *plans = base_variable_setting(VARIABLE_STEER, steering.plan ? trial->dir : NULL);
    char *holds = base_variable_setting(VARIABLE_HOLDS, trial->dir);
    char *variables[] = {
        plans, holds,
        steering.chaos || setup->unbuffered ? NULL : (char *)base_variable_names[VARIABLE_CHAOS],
        NULL};
    RecordingSpec spec = {.dir = trial->record_dir,
                          .hang_timeout = setup->hang_timeout,
                          .hang_grace = GRACE_FACTOR * setup->hang_timeout,
                          .chaos = steering.chaos,
                          .serial = steering.serial,
                          .unbuffered = setup->unbuffered,
                          .seed = steering.seed,
                          .unattended = true,
                          .job = {.command = setup->command,
                                  .variables = variables,
                                  .tree = trial->tree,
                                  .input = open_input(setup),
                                  .output = hunt_folder_create(trial->dir, "output"),
                                  .errors = hunt_folder_create(trial->dir, "errors")}};
    Recording *recording = tool_recording_start(&spec);
    bool ended = !recording;
    for (double calm = tool_seconds(); !ended && !is_overdue(setup);) {
        if (!tool_job_interruption())
            calm = tool_seconds();
        else if (tool_seconds() > calm + LONGEST_ENDING)
            break;
        ended = tool_recording_poll(recording);
        tool_progress(setup->activity, setup->done, setup->total);
    }
    *result = recording ? tool_recording_finish(recording) : (RecordingResult){0};
    if (spec.job.input != STDIN_FILENO)
        close(spec.job.input);
    close(spec.job.output);
    close(spec.job.errors);
    free(holds);
    free(plans);
    return ended;
}

/* The check's exit status, given a file of the trial's as its input and the files that a run has
 * left in `tree`; or -1, after a remark. */
static int run_check(const HuntSetup *setup, const Trial *trial, const Tree *tree,
                     const char *input, const char *output)
{
    char *command[] = {"sh", "-c", (char *)setup->check, NULL};
    int said = hunt_folder_create(trial->dir, output);
    char *variables[] = {(char *)base_variable_names[VARIABLE_DIR],
                         base_variable_setting(VARIABLE_INSIDE_RANK, "1"), NULL};
    JobSpec spec = {.command = command,
                    .preload = "record",
                    .variables = variables,
                    .tree = tree,
                    .input = hunt_folder_open(trial->dir, input, O_RDONLY | O_CREAT),
                    .output = said,
                    .errors = said};
    Job job;
    bool started = tool_job_start(&job, &spec);
    while (started && !tool_job_poll(&job, 1))
        continue;
    close(spec.input);
    close(said);
    free(variables[1]);
    return started ? job.status : -1;
}

static void judge_by_check(const HuntSetup *setup, Trial *trial)
{
    enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };
    int status = run_check(setup, trial, trial->tree, "output", "check");
    if (tool_job_interruption()) {
        trial->kind = TRIAL_STOPPED;
    } else if (status < 0 || status == CANNOT_EXECUTE || status == NOT_FOUND) {
        base_remark("cannot run the check '%s'", setup->check);
        trial->kind = TRIAL_ERROR;
    } else if (status != 0) {
        trial->kind = TRIAL_FAILED;
        trial->check_failed = true;
        trial->headline = base_format("the job finished, and the check exited with %d", status);
    }
}

/* A match that the trace could not put after the matches it needs has overtaken one of them. */
static bool keeps_order(Trial *trial)
{
    const Trace *trace = hunt_trial_trace(trial);
    if (!trace)
        return false;
    for (uint32_t i = 0; i < trace->order->need_count; i++)
        if (analysis_order_need(trace->order, i) == TRACE_NONE)
            return false;
    return true;
}

/* A receive that was forced speculatively and has not matched may be what the job waits for. One
 * that is unresolved has been passed over by a message that it should have taken. */
static bool is_legal(Trial *trial, const RunSummary *summary, bool diverged)
{
    if (!hunt_folder_has(base_format(PLAN_SPECULATED_FORMAT, trial->dir)))
        return true;
    if (diverged || (summary->outcome != OUTCOME_FAILED && !trial->followed))
        return false;
    for (int rank = 0; rank < summary->record->size; rank++)
        if (summary->ranks[rank].unresolved)
            return false;
    return trial->kind == TRIAL_PASSED || keeps_order(trial);
}

static void judge(const HuntSetup *setup, Trial *trial, const Record *record, const Schedule *plan)
{
    RunSummary summary;
    tool_summary_read(&summary, record);
    trial->outcome = summary.outcome;
    trial->schedule = hunt_schedule_read(record);
    trial->notes = hunt_notes_read(trial->dir, record->size);
    trial->has_threads = format_record_has_fact(record, ANSWER_STARTED_THREADS);
    bool diverged = hunt_folder_has(base_format(PLAN_DIVERGED_FORMAT, trial->dir));
    trial->followed = plan && !diverged && hunt_plan_was_followed(plan, trial->schedule);
    trial->kind = TRIAL_FAILED;
    if (summary.outcome != OUTCOME_FINISHED)
        trial->headline = tool_summary_headline(&summary);
    else if (summary.status != 0)
        trial->headline =
            base_format("the ranks finished, and the command exited with %d", summary.status);
    else
        trial->kind = TRIAL_PASSED;
    if (summary.first_failed >= 0 && summary.ranks[summary.first_failed].place)
        trial->place = base_format("%s", summary.ranks[summary.first_failed].place);
    if (trial->kind == TRIAL_PASSED && setup->check)
        judge_by_check(setup, trial);
    if (trial->kind <= TRIAL_FAILED && !is_legal(trial, &summary, diverged))
        trial->kind = TRIAL_VOID;
    tool_summary_free(&summary);
}

static void run(HuntSetup *setup, Trial *trial, Steering steering)
{
    double patience =
        (setup->plain_seconds + EXTRA_PATIENCE) * (steering.retries ? RETRY_FACTOR : 1);
    if (mkdir(trial->dir, 0700) != 0) {
        base_remark("cannot create %s: %s", trial->dir, strerror(errno));
        return;
    }
    if (steering.plan && !hunt_plan_write(steering.plan, patience, trial->dir))
        return;
    if (steering.hold_count && !hunt_holds_write(steering.holds, steering.hold_count, trial->dir))
        return;
    bool spans_hosts = tool_launcher_names_hosts(setup->command) || tool_launcher_is_given_hosts();
    if (!(trial->tree = tool_tree_make(NULL, NULL, NULL, spans_hosts ? setup->dir : NULL, true)))
        return;
    double start = tool_seconds();
    RecordingResult result;
    bool ended = record(setup, trial, steering, &result);
    trial->was_slow = result.was_slow;
    if (setup->started == 1) {
        setup->plain_seconds = tool_seconds() - start;
        hunt_folder_copy(trial->record_dir, setup->dir, "stdin");
    }
    Record opened;
    if (!ended || tool_job_interruption()) {
        trial->kind = TRIAL_STOPPED;
    } else if (control_tree_has_problems(trial->tree)) {
        control_tree_print_problems(trial->tree);
    } else if (result.job_count > 1) {
        base_remark("the command ran %d MPI jobs, and a hunt steers one; hunt each by itself",
                    result.job_count);
    } else if (result.dir && !result.incomplete && format_record_open(&opened, result.dir)) {
        judge(setup, trial, &opened, steering.plan);
        format_record_close(&opened);
    }
    free(result.dir);
    tool_tree_remove(trial->tree);
    trial->tree = NULL;
}

Trial *hunt_trial_run(HuntSetup *setup, Steering steering)
{
    static const char *const words[] = {"passed", "failed", "void", "stopped", "error"};
    Trial *trial = base_alloc(1, sizeof *trial);
    trial->kind = TRIAL_ERROR;
    trial->method = steering.plan || steering.hold_count ? "directed"
                    : steering.chaos                     ? "chaos"
                                                         : "plain";
    trial->is_serial = steering.serial;
    trial->dir = base_format("%s/%u", setup->dir, ++setup->started);
    trial->record_dir = base_format("%s/record", trial->dir);
    if (is_overdue(setup) || tool_job_interruption())
        trial->kind = TRIAL_STOPPED;
    else
        run(setup, trial, steering);
    if (setup->verbose) {
        tool_progress_end();
        base_remark("%s, %s%s: %s%s", setup->activity, trial->method,
                    trial->is_serial ? ", serial" : "", words[trial->kind],
                    steering.plan && !trial->followed && trial->kind == TRIAL_PASSED
                        ? ", having left the plan"
                        : "");
    }
    if (trial->kind == TRIAL_ERROR)
        hunt_trial_print_output(trial);
    return trial;
}

void hunt_trial_free(Trial *trial)
{
    if (!trial)
        return;
    tool_folder_remove(trial->dir);
    hunt_schedule_free(trial->schedule);
    if (trial->trace)
        analysis_trace_free(trial->trace);
    free(trial->notes.items);
    free(trial->headline);
    free(trial->place);
    free(trial->dir);
    free(trial->record_dir);
    free(trial);
}

Trace *hunt_trial_trace(Trial *trial)
{
    Record record;
    if (!trial->traced && !tool_job_interruption() &&
        format_record_open(&record, trial->record_dir)) {
        trial->trace = trace_store_get(&record, NULL, TRACE_POSITIONS | TRACE_QUIET);
        format_record_close(&record);
    }
    trial->traced = true;
    return trial->trace;
}

bool hunt_trial_fails_alike(const Trial *a, const Trial *b)
{
    return a->kind == TRIAL_FAILED && b->kind == TRIAL_FAILED && a->outcome == b->outcome &&
           a->check_failed == b->check_failed &&
           (a->outcome != OUTCOME_FAILED ||
            strcmp(a->place ? a->place : "", b->place ? b->place : "") == 0);
}

/* Why a replay does not show the same failure, or NULL if it does. */
static char *find_discrepancy(const HuntSetup *setup, const Trial *trial, const Tree *tree)
{
    Record record;
    if (!format_record_open(&record, trial->record_dir))
        return base_format("the record cannot be read");
    ReplaySpec spec = {.record = &record,
                       .job = {.output = hunt_folder_create(trial->dir, "replayed"),
                               .silent = true,
                               .tree = tree}};
    Verdict verdict = tool_replay_complete(tool_replay_job_start(&spec));
    close(spec.job.output);
    format_record_close(&record);
    if (!tool_verdict_is_faithful(&verdict) || verdict.caveats & CAVEAT_ORDER ||
        (trial->has_threads && !trial->is_serial && verdict.output_differs))
        return verdict.report;
    free(verdict.report);
    if (trial->check_failed && run_check(setup, trial, tree, "replayed", "recheck") == 0)
        return base_format("the replay is faithful, but passes the check");
    return NULL;
}

bool hunt_trial_confirm(const HuntSetup *setup, Trial *trial, bool is_quiet)
{
    if (trial->is_confirmed)
        return true;
    Tree *tree = tool_tree_make(trial->record_dir, NULL, NULL, NULL, true);
    if (!tree)
        return false;
    char *discrepancy = find_discrepancy(setup, trial, tree);
    tool_tree_remove(tree);
    trial->is_confirmed = !discrepancy;
    if (discrepancy && !is_quiet && tool_job_interruption())
        base_remark("the replay that was to confirm the failure was interrupted");
    else if (discrepancy && !is_quiet)
        base_remark("A REPLAY DOES NOT CONFIRM THE FAILURE: %s", discrepancy);
    free(discrepancy);
    return trial->is_confirmed;
}

Hold *hunt_trial_holds(const Trial *trial, size_t *count)
{
    Hold *holds = base_alloc(trial->notes.count + 1, sizeof *holds);
    *count = 0;
    for (size_t i = 0; i < trial->notes.count; i++)
        if (trial->notes.items[i].kind == NOTE_HOLD)
            holds[(*count)++] = trial->notes.items[i].hold;
    return holds;
}

void hunt_trial_print_output(const Trial *trial)
{
    tool_progress_end();
    hunt_folder_print_end(trial->dir, "output", "the job's output");
    hunt_folder_print_end(trial->dir, "errors", "the job's standard error");
    hunt_folder_print_end(trial->dir, "check", "the check's output");
}
