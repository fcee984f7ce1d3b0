#include "tools/supervise/replay_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/launch/launcher.h"
#include "tools/launch/relaunch.h"
#include "tools/launch/variables.h"
#include "tools/outcome/files.h"
#include "tools/outcome/fit.h"
#include "tools/supervise/advice.h"
#include "tools/supervise/earlier_jobs.h"
#include "tools/supervise/verdict_text.h"
#include "tools/util/symbols.h"
#include "tools/util/terminal.h"
#include "tools/util/unpack.h"

/* Seconds. A dying rank may have a core file to write; then the launcher has to notice. */
static const double DEATH_CHECK = 0.5, LONGEST_DEATH = 30, LAUNCHER_EXIT = 3, DRAIN = 0.05;

/* Seconds for a launcher to pass on what its ranks wrote. */
static const double LAST_OUTPUT = 1;

typedef struct {
    RunSummary summary;
    EarlierJobs earlier;
    Words command;
    bool is_recorded_command;
    bool ends_early; /* the verdict is that of an earlier job */
    bool has_remarked_on_clocks, has_remarked_on_order;
} JobReplay;

static bool has_its_files(const Record *record)
{
    Inventory files;
    tool_files_read(&files, record);
    bool is_whole = !files.problem;
    if (!is_whole)
        base_remark("%s", files.problem);
    format_inventory_free(&files);
    return is_whole;
}

static bool fits_together(const RunSummary *summary)
{
    char *misfit = tool_fit_find_problem(summary);
    bool fits = !misfit;
    if (misfit)
        base_remark("%s", misfit);
    free(misfit);
    return fits;
}

static bool check_record(const RunSummary *summary, const ReplaySpec *spec)
{
    const Record *record = summary->record;
    if (summary->outcome == OUTCOME_RUNNING) {
        base_remark("%s is still being recorded; 'mpirr info' shows where its ranks are",
                    record->name);
        return false;
    }
    char *input_problem;
    format_record_check_input(record, &input_problem);
    bool whole = !summary->damaged && !record->job_problem && !input_problem;
    bool partial = spec->partial;
    whole &= spec->files.in_place || has_its_files(record);
    whole &= fits_together(summary);
    bool usable = true;
    for (int rank = 0; rank < record->size; rank++) {
        whole &= !summary->ranks[rank].stopped_errno;
        usable &= summary->ranks[rank].readable;
    }
    tool_summary_print_damage(stderr, summary, "mpirr: ");
    if (input_problem)
        base_remark("%s", input_problem);
    free(input_problem);
    if (!usable)
        base_remark("%s cannot be replayed without every rank's file", record->name);
    else if (!whole && !partial)
        base_remark("%s is damaged; 'mpirr replay --partial' replays its usable part",
                    record->name);
    return usable && (whole || partial);
}

static void add_recorded_variables(const ReplaySpec *spec, Words *variables)
{
    const Meta *meta = format_record_command_meta(spec->record);
    for (const char *entry = NULL; (entry = format_meta_next(meta, "env", entry));) {
        const char *value = strchr(entry, '=');
        if (!value)
            continue;
        char *name = base_format("%.*s", (int)(value++ - entry), entry);
        const char *now = getenv(name);
        if (now && strcmp(now, value) != 0 && !spec->job.silent)
            base_remark("using the recorded %s, not '%s'; --no-env turns that off", entry, now);
        tool_words_add(variables, base_format("%s", entry));
        free(name);
    }
}

/* 0 for mpirr's own standard input. */
static int open_input(const Record *record)
{
    const char *kind = format_meta_get(&record->job, "stdin", "terminal");
    if (strcmp(kind, "terminal") == 0)
        return 0;
    char *path = base_format(STDIN_FILE_FORMAT, record->name);
    int fd = strcmp(kind, "kept") == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    return fd >= 0 ? fd : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* A command that the user gives means what it says in the folder where it was typed. */
static const char *find_directory(const JobReplay *whole, const ReplaySpec *spec)
{
    if (spec->job.directory || spec->job.command)
        return spec->job.directory;
    const Meta *meta = whole->is_recorded_command ? &spec->record->job : &spec->record->meta;
    const char *recorded = format_meta_get(meta, "cwd", NULL);
    bool is_restored = !spec->files.in_place && format_meta_number(&spec->record->meta, "files", 0);
    return is_restored ? recorded : tool_replay_enterable(recorded);
}

static void choose_command(JobReplay *whole, const ReplaySpec *spec)
{
    const Record *record = spec->record;
    if (spec->job.command) {
        tool_words_extend(&whole->command, spec->job.command);
    } else if (record->job.size && !tool_summary_was_remote(&whole->summary) &&
               !tool_relaunch_leaves_host(record)) {
        bool is_lacking = tool_pack_software() && tool_relaunch_lacks_launcher(record);
        (is_lacking ? tool_relaunch_substitute : tool_relaunch_recorded)(record, &whole->command);
        whole->is_recorded_command = true;
        if (is_lacking && !spec->job.silent)
            base_remark("the recorded launcher is not on this machine; using %s",
                        whole->command.items[0]);
    } else {
        tool_relaunch_here(record, &whole->command);
        char *text = tool_text_command(whole->command.items);
        if (!spec->job.silent && record->job_count > 1)
            base_remark("replaying only job %d of %d", record->job_number, record->job_count);
        if (!spec->job.silent)
            base_remark("%s; using %s",
                        !record->job.size ? "the record has no launcher command"
                        : tool_summary_was_remote(&whole->summary)
                            ? "the recorded command started ranks on other hosts"
                            : "the recorded command would submit a job or reach another host",
                        text);
        free(text);
    }
}

/* A command that is given for a named job starts that job, and so does one that mpirr makes up. Any
 * other stands for the whole script. */
static bool open_earlier_jobs(JobReplay *whole, const ReplaySpec *spec)
{
    if (spec->job.command ? spec->record->job_is_named : !whole->is_recorded_command)
        return true;
    bool usable = tool_earlier_jobs_open(&whole->earlier, spec->record);
    for (int i = 0; usable && i < whole->earlier.count; i++)
        usable = check_record(tool_earlier_jobs_summary(&whole->earlier, i), spec);
    return usable;
}

/* The script would go on to jobs that nobody has asked for. */
static bool is_over_before_command(const Replay *replay, const Observation *job)
{
    const Record *record = replay->source.record;
    bool is_over = record->job_number < record->job_count && job->since_progress >= LAST_OUTPUT;
    for (int rank = 0; is_over && rank < job->size; rank++)
        is_over = job->ranks[rank].state != BOARD_ABSENT &&
                  !tool_board_source_is_alive(&replay->source, rank);
    return is_over;
}

static void remark_on_clocks(Replay *replay, const Observation *job)
{
    JobReplay *whole = replay->plan.context;
    for (int rank = 0; rank < job->size && !whole->has_remarked_on_clocks; rank++) {
        if (job->ranks[rank].caveats & CAVEAT_CLOCKS) {
            RankDetails details;
            tool_board_source_details(&replay->source, rank, &details);
            base_remark("%s", details.clock_remark);
            whole->has_remarked_on_clocks = true;
        }
    }
}

static void remark_on_order(Replay *replay, const Observation *job)
{
    JobReplay *whole = replay->plan.context;
    for (int rank = 0; rank < job->size && !whole->has_remarked_on_order; rank++) {
        if (!(job->ranks[rank].caveats & CAVEAT_ORDER))
            continue;
        RankDetails details;
        tool_board_source_details(&replay->source, rank, &details);
        const Departure *it = &details.departure;
        char *place = it->address
                          ? tool_symbols_describe(it->module.path, it->module.build_id, it->address)
                          : NULL;
        control_board_remark_on_departure(it, rank, place);
        free(place);
        whole->has_remarked_on_order = true;
    }
}

static Verdict judge(Replay *replay, const Observation *job)
{
    JobReplay *whole = replay->plan.context;
    const Meta *recorded = &whole->summary.record->job;
    Verdict early = tool_earlier_jobs_judge(&whole->earlier, replay, whole->command.items);
    whole->ends_early = early.kind != VERDICT_NONE;
    if (whole->earlier.current < whole->earlier.count)
        return early;
    if (!replay->plan.hold)
        tool_board_source_release_finalized(&replay->source, &whole->summary);
    remark_on_order(replay, job);
    remark_on_clocks(replay, job);
    int status = whole->is_recorded_command ? (int)format_meta_number(recorded, "status", -1) : -1;
    Observation own = *job;
    own.ended = job->ended || is_over_before_command(replay, job);
    /* The script's status is about another of its jobs, which the replay may end in another way. */
    if (whole->is_recorded_command && status < 0 && whole->summary.record->job_count > 1)
        own.status = 0;
    return tool_judge_replay(&own, &whole->summary, job->ended ? status : -1);
}

/* A replay that has left the record names it among the causes. */
static void remark_on_software(const JobReplay *whole, Verdict *verdict)
{
    const Record *record = whole->summary.record;
    Text text;
    bool has_changed = tool_advice_print_software(tool_text_open(&text), record,
                                                  format_meta_get(&record->meta, "program", ""),
                                                  whole->command.items);
    char *list = tool_text_close(&text);
    if (has_changed) {
        fprintf(stderr, "mpirr: the record has no copy of software that has changed\n%s", list);
        verdict->caveats |= CAVEAT_SOFTWARE;
    }
    free(list);
}

static void explain(const Replay *replay, Verdict *verdict)
{
    const JobReplay *whole = replay->plan.context;
    if (tool_verdict_is_faithful(verdict))
        remark_on_software(whole, verdict);
    Evidence evidence = {.summary = &whole->summary,
                         .job = tool_supervisor_observation(&replay->supervisor),
                         .source = &replay->source,
                         .command = whole->command.items,
                         .is_recorded_command = whole->is_recorded_command};
    char *own = whole->ends_early ? NULL : tool_verdict_explain(&evidence, verdict);
    const char *before = whole->earlier.report;
    verdict->report = base_format("%s%s", before ? before : "", own ? own : "");
    verdict->caveats |= whole->earlier.caveats;
    free(own);
}

static bool await_end(Replay *replay, double seconds)
{
    const Job *job = &replay->supervisor.job;
    for (double end = tool_seconds() + seconds; tool_seconds() < end && !job->interrupted;) {
        tool_supervisor_wait(&replay->supervisor);
        if (job->ended)
            return true;
    }
    return false;
}

static void let_fail(Replay *replay)
{
    BoardSource *source = &replay->source;
    int first = replay->verdict.rank;
    tool_board_source_release_failed(source, first);
    double end = tool_seconds() + LONGEST_DEATH;
    while (!await_end(replay, DEATH_CHECK) && tool_board_source_is_alive(source, first) &&
           tool_seconds() < end && !replay->supervisor.job.interrupted)
        continue;
    await_end(replay, LAUNCHER_EXIT);
    /* Open MPI's is aborting the job by now, and SIGTERM would crash it. */
    const JobReplay *whole = replay->plan.context;
    const char *abi = format_meta_get(&whole->summary.record->meta, "abi", "");
    replay->plan.kill_at_once |= tool_launcher_for_abi(abi)->may_hang_after_crash &&
                                 tool_launcher_is_mpiexec(whole->command.items[0]) &&
                                 !tool_board_source_is_alive(source, first);
}

/* A rank that has only raised an exception waits in MPI_Finalize, and will not end. */
static void wind_down(Replay *replay)
{
    const Verdict *verdict = &replay->verdict;
    if (verdict->kind == VERDICT_FAILED && replay->plan.recorded->ranks[verdict->rank].failed)
        let_fail(replay);
    else
        await_end(replay, DRAIN);
}

static void free_job_replay(void *context)
{
    JobReplay *whole = context;
    tool_earlier_jobs_close(&whole->earlier);
    tool_words_free(&whole->command);
    tool_summary_free(&whole->summary);
    free(whole);
}

/* A debugger's job is ended in mid-run, as is a script that has more jobs to run, and a launcher
 * that is given the time may complain. */
static ReplayPlan make_plan(JobReplay *whole, const ReplaySpec *spec)
{
    static const ReplayKind kind = {judge, explain, wind_down, free_job_replay};
    const char *abi = format_meta_get(&spec->record->meta, "abi", "");
    bool is_given = spec->job.command;
    bool spans_hosts = (is_given || whole->is_recorded_command) &&
                       (tool_launcher_names_hosts(whole->command.items) ||
                        tool_launcher_is_given_hosts() || tool_summary_was_remote(&whole->summary));
    return (ReplayPlan){.kind = &kind,
                        .context = whole,
                        .recorded = &whole->summary,
                        .spare_slots = whole->earlier.slots,
                        .record = spec->record->dir,
                        .files = spec->files,
                        .is_recorded_command = whole->is_recorded_command,
                        .takes_agents = is_given || spans_hosts,
                        .spans_hosts = spans_hosts,
                        .hold = spec->hold,
                        .kill_at_once =
                            spec->record->job_number < spec->record->job_count ||
                            (spec->hold && tool_launcher_for_abi(abi)->needs_no_cleanup)};
}

static Replay *start(JobReplay *whole, const ReplaySpec *spec)
{
    choose_command(whole, spec);
    if (!open_earlier_jobs(whole, spec))
        return NULL;
    Words variables = {0};
    if (!spec->no_env)
        add_recorded_variables(spec, &variables);
    /* In an allocation, a launcher would go through Slurm even to reach this host. */
    if (!spec->job.command && !whole->is_recorded_command)
        tool_srun_list_job_variables(&variables);
    tool_variables_restore(&variables, format_record_command_meta(spec->record), spec->no_env);
    tool_words_add(&variables, base_variable_setting(VARIABLE_DIR, spec->record->dir));
    tool_words_add(&variables, tool_earlier_jobs_variable(&whole->earlier, spec->record));
    tool_words_extend(&variables, spec->job.variables);

    JobSpec job = spec->job;
    job.command = whole->command.items;
    job.directory = find_directory(whole, spec);
    job.preload = job.preload ? job.preload : "replay";
    job.variables = variables.items;
    job.input = job.input ? job.input : open_input(spec->record);
    ReplayPlan plan = make_plan(whole, spec);
    Replay *replay = tool_replay_start(&plan, &job);
    if (job.input != spec->job.input)
        close(job.input);
    tool_words_free(&variables);
    return replay;
}

Replay *tool_replay_job_start(const ReplaySpec *spec)
{
    if (spec->job.directory && access(spec->job.directory, X_OK) != 0) {
        base_remark("cannot enter %s: %s", spec->job.directory, strerror(errno));
        return NULL;
    }
    JobReplay *whole = base_alloc(1, sizeof *whole);
    tool_summary_skim(&whole->summary, spec->record);
    Replay *replay = check_record(&whole->summary, spec) ? start(whole, spec) : NULL;
    if (!replay)
        free_job_replay(whole);
    return replay;
}
