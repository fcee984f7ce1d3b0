#include "tools/supervise/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/launch/launch.h"
#include "tools/supervise/board.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"
#include "tools/supervise/verdict.h"
#include "tools/util/text.h"

/* Seconds. A dying rank may have a core file to write. */
static const double TICK = 0.02, GRACE = 3, FIRST_DEATH = 0.5, LAST_DEATH = 30, DRAIN = 0.05;

struct Replay {
    RunSummary summary;
    Words command;
    Board board;
    Job job;
    Stall stall;
    Evidence evidence;
    Verdict verdict;
    bool hold;
    bool is_recorded_command;
    bool has_remarked_on_clocks;
};

static bool check_record(const RunSummary *summary, bool partial)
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
    const Meta *meta = spec->record->job.size ? &spec->record->job : &spec->record->meta;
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

const char *tool_replay_enterable(const char *directory)
{
    if (!directory || access(directory, X_OK) == 0)
        return directory;
    base_remark("cannot enter the recorded folder %s: %s; replaying in this one", directory,
                strerror(errno));
    return NULL;
}

/* A command that the user gives means what it says in the folder where it was typed. */
static const char *find_directory(const Replay *replay, const ReplaySpec *spec)
{
    if (spec->job.directory || spec->job.command)
        return spec->job.directory;
    const Meta *meta = replay->is_recorded_command ? &spec->record->job : &spec->record->meta;
    return tool_replay_enterable(format_meta_get(meta, "cwd", NULL));
}

static void choose_command(Replay *replay, const ReplaySpec *spec)
{
    const Record *record = spec->record;
    if (spec->job.command) {
        tool_words_extend(&replay->command, spec->job.command);
    } else if (record->job.size && !tool_launch_was_remote(&replay->summary)) {
        tool_launch_recorded(record, &replay->command);
        replay->is_recorded_command = true;
    } else {
        tool_launch_here(record, &replay->command);
        char *text = tool_text_command(replay->command.items);
        if (!spec->job.silent)
            base_remark("%s; using %s",
                        record->job.size ? "the recorded command started ranks on other hosts"
                                         : "the record has no launcher command",
                        text);
        free(text);
    }
}

static bool start_job(Replay *replay, const ReplaySpec *spec)
{
    Words variables = {0};
    if (!spec->no_env)
        add_recorded_variables(spec, &variables);
    tool_words_add(&variables, base_format("MPIRR_DIR=%s", spec->record->dir));
    tool_words_add(&variables, base_format("MPIRR_BOARD=%s", replay->board.path));
    tool_words_extend(&variables, spec->job.variables);
    choose_command(replay, spec);

    JobSpec job = spec->job;
    job.command = replay->command.items;
    job.directory = find_directory(replay, spec);
    job.preload = job.preload ? job.preload : "replay";
    job.variables = variables.items;
    job.input = job.input ? job.input : open_input(spec->record);
    tool_job_catch_signals();
    bool started = tool_job_start(&replay->job, &job);
    if (job.input != spec->job.input)
        close(job.input);
    tool_words_free(&variables);
    return started;
}

static void free_replay(Replay *replay)
{
    tool_board_remove(&replay->board);
    tool_stall_free(&replay->stall);
    tool_words_free(&replay->command);
    tool_summary_free(&replay->summary);
    free(replay);
}

static bool create_board(Replay *replay)
{
    const RunSummary *summary = &replay->summary;
    if (!tool_board_create(&replay->board, summary->record->size))
        return false;
    bool abandons = summary->first_failed >= 0 && !summary->ranks[summary->first_failed].finalized;
    for (int rank = 0; rank < summary->record->size; rank++)
        replay->board.slots[rank].is_abandoned = abandons && summary->ranks[rank].finalized;
    return true;
}

Replay *tool_replay_start(const ReplaySpec *spec)
{
    Replay *replay = base_alloc(1, sizeof *replay);
    replay->hold = spec->hold;
    replay->verdict.rank = -1;
    tool_summary_skim(&replay->summary, spec->record);
    if (!check_record(&replay->summary, spec->partial) || !create_board(replay) ||
        !start_job(replay, spec)) {
        free_replay(replay);
        return NULL;
    }
    replay->evidence = (Evidence){.summary = &replay->summary,
                                  .slots = replay->board.slots,
                                  .stall = &replay->stall,
                                  .job = &replay->job,
                                  .command = replay->command.items,
                                  .is_recorded_command = replay->is_recorded_command};
    return replay;
}

static bool await_end(Job *job, double seconds)
{
    for (double end = tool_seconds() + seconds; tool_seconds() < end && !job->interrupted;)
        if (tool_job_poll(job, TICK))
            return true;
    return false;
}

/* Ranks that are held in exit have output still to flush, so they go along with the first. */
static void let_fail(Replay *replay)
{
    int size = replay->summary.record->size;
    for (BoardSlot *slot = replay->board.slots; slot < replay->board.slots + size; slot++)
        if (slot->state == BOARD_FAILED && slot->status.ending.kind == ENDING_EXIT)
            slot->release = 1;
    BoardSlot *first = &replay->board.slots[replay->verdict.rank];
    first->release = 1;
    double end = tool_seconds() + LAST_DEATH;
    while (!await_end(&replay->job, FIRST_DEATH) && tool_process_is_alive(first->pid) &&
           tool_seconds() < end && !replay->job.interrupted)
        continue;
    await_end(&replay->job, GRACE);
}

/* Asked politely, MPICH's launcher prints a page that blames the program. It has nothing to clean
 * up, unlike Open MPI's. */
static void stop_job(Replay *replay)
{
    bool is_mpich = strcmp(format_meta_get(&replay->summary.record->meta, "abi", ""), "mpich") == 0;
    tool_job_stop(&replay->job, is_mpich && replay->hold ? 0 : GRACE);
}

static void end_job(Replay *replay)
{
    if (replay->verdict.kind == VERDICT_FAILED && !replay->hold)
        let_fail(replay);
    else
        await_end(&replay->job, DRAIN);
    stop_job(replay);
}

/* A rank that finalized and then left without running exit handlers has nothing to be held for. */
static void release_finished(Replay *replay)
{
    if (replay->summary.outcome != OUTCOME_FINISHED || replay->hold)
        return;
    for (int rank = 0; rank < replay->summary.record->size; rank++)
        if (replay->board.slots[rank].state == BOARD_PARKED &&
            replay->board.slots[rank].status.finalized)
            replay->board.slots[rank].release = 1;
}

static void remark_on_clocks(Replay *replay)
{
    for (int rank = 0; rank < replay->summary.record->size && !replay->has_remarked_on_clocks;
         rank++) {
        const BoardSlot *slot = &replay->board.slots[rank];
        replay->has_remarked_on_clocks = slot->caveats & CAVEAT_CLOCKS;
        if (replay->has_remarked_on_clocks)
            base_remark("%.*s", (int)sizeof slot->clock_remark, slot->clock_remark);
    }
}

VerdictKind tool_replay_poll(Replay *replay)
{
    tool_job_poll(&replay->job, TICK);
    if (replay->verdict.kind != VERDICT_NONE)
        return replay->verdict.kind;
    release_finished(replay);
    tool_stall_sample(&replay->stall, replay->board.slots, replay->summary.record->size,
                      replay->summary.record);
    replay->verdict = tool_verdict_judge(&replay->evidence);
    remark_on_clocks(replay);
    if (replay->verdict.kind != VERDICT_NONE) {
        tool_verdict_explain(&replay->evidence, &replay->verdict);
        if (!replay->hold)
            end_job(replay);
    }
    return replay->verdict.kind;
}

BoardSlot *tool_replay_board(Replay *replay)
{
    return replay->board.slots;
}

const RunSummary *tool_replay_summary(const Replay *replay)
{
    return &replay->summary;
}

const Verdict *tool_replay_verdict(const Replay *replay)
{
    return &replay->verdict;
}

Verdict tool_replay_finish(Replay *replay)
{
    if (replay->verdict.kind == VERDICT_NONE) {
        replay->verdict = (Verdict){.kind = VERDICT_INTERRUPTED, .status = EXIT_MPIRR, .rank = -1};
        tool_verdict_explain(&replay->evidence, &replay->verdict);
    }
    stop_job(replay);
    Verdict verdict = replay->verdict;
    free_replay(replay);
    return verdict;
}

Verdict tool_replay_run(const ReplaySpec *spec)
{
    Replay *replay = tool_replay_start(spec);
    if (!replay)
        return (Verdict){
            .kind = VERDICT_ERROR, .status = EXIT_MPIRR, .rank = -1, .report = base_alloc(1, 1)};
    while (tool_replay_poll(replay) == VERDICT_NONE)
        continue;
    return tool_replay_finish(replay);
}
