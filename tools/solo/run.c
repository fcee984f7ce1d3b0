/* Runs a rank alone, and judges how it ends. Its board has a second slot, for the first place
 * where it sends other data, after which it goes on. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tools/supervise/board.h"
#include "tools/solo/solo.h"
#include "tools/supervise/stall.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

/* Seconds. */
static const double TICK = 0.02, GRACE = 3, LAST_STEPS = 1, STALL = 5;

static bool outcome_is(const RankFile *file, Outcome outcome)
{
    return strcmp(format_meta_get(&file->meta, "outcome", ""),
                  tool_summary_outcome_name(outcome)) == 0;
}

/* A rank that was killed in its own code may never make another call. */
static bool may_never_end(const RankFile *file)
{
    return tool_solo_was_killed(file) && !outcome_is(file, OUTCOME_FINISHED) &&
           (file->status.threads[0].state != ACTIVITY_INSIDE ||
            format_meta_number(&file->meta, "threaded", 0));
}

static VerdictKind supervise(Job *job, const BoardSlot *slot, const RankFile *file)
{
    Stall stall = {0};
    VerdictKind kind = VERDICT_NONE;
    while (kind == VERDICT_NONE && !tool_job_poll(job, TICK)) {
        tool_stall_sample(&stall, slot, 1, NULL);
        if (slot->state != BOARD_RUNNING)
            continue;
        if (slot->exhausted && may_never_end(file) && stall.still >= LAST_STEPS)
            kind = VERDICT_CUT;
        else if (slot->awaits_turn && stall.quiet >= STALL)
            kind = VERDICT_STALLED;
    }
    tool_stall_free(&stall);
    return kind;
}

static VerdictKind judge_ended(const Job *job, const BoardSlot *slot, const RankFile *file)
{
    const RankStatus *recorded = &file->status;
    const RankStatus *status = &slot->status;
    if (job->interrupted)
        return VERDICT_INTERRUPTED;
    if (slot->state == BOARD_ABSENT)
        return VERDICT_ERROR;
    if (slot->state == BOARD_PARKED)
        return VERDICT_CUT;
    if (slot->state == BOARD_DIVERGED || !slot->exhausted)
        return VERDICT_DIVERGED;
    if (!tool_solo_was_killed(file) &&
        (status->ending.kind != recorded->ending.kind ||
         status->ending.code != recorded->ending.code || status->finalized != recorded->finalized))
        return VERDICT_DIVERGED;
    return format_status_failed(status) || !status->finalized ? VERDICT_FAILED : VERDICT_FINISHED;
}

static void print_departure(FILE *out, const Job *job, const BoardSlot *slot, const RankFile *file)
{
    const RankStatus *status = &slot->status;
    fprintf(out, "rank %d left the extract at call %" PRIu64, file->rank, status->calls);
    char *place = tool_symbols_place(&status->ending.backtrace);
    if (place)
        tool_text_put(out, base_format(", in %s", place));
    free(place);
    if (slot->state == BOARD_DIVERGED) {
        fprintf(out, "\n%.*s", (int)sizeof slot->message, slot->message);
        return;
    }
    fputs("\n  recorded  ", out);
    tool_text_put(out, tool_solo_ending(&file->status));
    fputs("\n  replayed  ", out);
    tool_text_put(out, status->ending.kind == ENDING_NONE
                           ? base_format("ended with status %d", job->status)
                           : tool_solo_ending(status));
    fputc('\n', out);
    if (status->ending.kind != ENDING_EXIT)
        tool_symbols_print(out, &status->ending.backtrace);
}

static void print_faithful(FILE *out, VerdictKind kind, const BoardSlot *slot, const SoloSpec *spec)
{
    const RankFile *file = spec->file;
    if (kind == VERDICT_CUT) {
        fprintf(out, "rank %d has reached the end of its extract, at call %" PRIu64 " (%s)\n",
                file->rank, slot->status.calls, format_call_name(slot->status.threads[0].call));
        fputs("  In the job, it got no further: ", out);
        tool_text_print(out, format_meta_get(&file->meta, "summary", ""));
        fputs("\nmpirr: ", out);
    } else if (kind == VERDICT_FAILED && slot->status.ending.kind != ENDING_NONE) {
        fprintf(out, "%s rank %d ",
                tool_solo_was_killed(file) ? "past the end of its extract," : "as recorded,",
                file->rank);
        tool_text_put(out, tool_solo_ending(&slot->status));
        fputs("\nmpirr: ", out);
    }
    fprintf(out,
            "replayed %s: rank %d of %d alone, %" PRIu64 " calls verified against the extract, %s",
            file->path, file->rank, file->size, slot->status.calls,
            spec->no_verify ? "without the data sent" : "with the data sent");
    if (format_meta_number(&file->meta, "doubts", 0))
        fputs("; the replay that it was extracted from may have differed from the job", out);
    fputs(slot->caveats ? "; results may differ, because it read clocks more or less often\n"
                        : "\n",
          out);
}

static char *explain(VerdictKind kind, const Job *job, const BoardSlot slot[2], SoloSpec spec)
{
    Text text;
    FILE *out = tool_text_open(&text);
    if (slot[1].state == BOARD_DIVERGED) {
        print_departure(out, job, &slot[1], spec.file);
        fputs("mpirr: ", out);
        spec.no_verify = true;
    }
    if (kind == VERDICT_INTERRUPTED) {
        fprintf(out, "the replay was interrupted after %" PRIu64 " calls\n", slot->status.calls);
    } else if (kind == VERDICT_ERROR) {
        fprintf(out, "nothing was replayed: the command ended with status %d before MPI started\n",
                job->status);
    } else if (kind == VERDICT_STALLED) {
        fprintf(out, "the replay has stalled at call %" PRIu64 ": it is the turn of thread ",
                slot->status.calls);
        tool_text_put(out, format_describe_thread(slot->turn_thread));
        fputs(", which does not make its call\n"
              "  The order in which threads take the program's own locks is not recorded.\n",
              out);
    } else if (kind == VERDICT_DIVERGED) {
        print_departure(out, job, slot, spec.file);
    } else {
        print_faithful(out, kind, slot, &spec);
    }
    char *report = tool_text_close(&text);
    report[text.size - 1] = '\0';
    return report;
}

static int status_of(VerdictKind kind, const Job *job, const RankFile *file)
{
    switch (kind) {
    case VERDICT_FINISHED:
    case VERDICT_FAILED:
        return job->status;
    case VERDICT_CUT:
        return (int)format_meta_number(&file->meta, "exit_status", EXIT_HANG);
    case VERDICT_INTERRUPTED:
        return SHELL_SIGNAL_BASE + job->interrupted;
    default:
        return EXIT_MPIRR;
    }
}

static Verdict run_job(const JobSpec *how, const Board *board, const SoloSpec *spec)
{
    Job job;
    tool_job_catch_signals();
    if (!tool_job_start(&job, how))
        return (Verdict){.kind = VERDICT_ERROR, .status = EXIT_MPIRR};
    VerdictKind kind = supervise(&job, board->slots, spec->file);
    BoardSlot *slot = base_alloc(2, sizeof *slot);
    for (int i = 0; i < 2; i++) {
        slot[i] = board->slots[i];
        format_status_sanitize(&slot[i].status);
    }
    tool_job_stop(&job, GRACE);
    if (kind == VERDICT_NONE)
        kind = judge_ended(&job, slot, spec->file);
    char *report = explain(kind, &job, slot, *spec);
    if (slot[1].state == BOARD_DIVERGED && kind != VERDICT_INTERRUPTED)
        kind = VERDICT_DIVERGED;
    Verdict verdict = {.kind = kind,
                       .status = status_of(kind, &job, spec->file),
                       .calls = slot->status.calls,
                       .caveats = slot->caveats |
                                  (uint32_t)format_meta_number(&spec->file->meta, "doubts", 0),
                       .report = report};
    free(slot);
    return verdict;
}

Verdict tool_solo_run(const SoloSpec *spec)
{
    Verdict verdict = {.kind = VERDICT_ERROR, .status = EXIT_MPIRR};
    SoloLaunch launch;
    Board board = {0};
    if (tool_solo_prepare(&launch, spec) && tool_board_create(&board, 2)) {
        tool_words_add(&launch.variables, base_format("MPIRR_BOARD=%s", board.path));
        JobSpec how = {.command = launch.command.items,
                       .directory = launch.directory,
                       .preload = "solo",
                       .variables = launch.variables.items,
                       .input = launch.input ? fileno(launch.input) : 0};
        verdict = run_job(&how, &board, spec);
    }
    tool_board_remove(&board);
    tool_solo_free(&launch);
    verdict.rank = spec->file->rank;
    verdict.report = verdict.report ? verdict.report : base_alloc(1, 1);
    return verdict;
}
