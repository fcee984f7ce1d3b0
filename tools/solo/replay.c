/* Replays a rank alone, and puts the verdict into words. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tools/solo/solo.h"
#include "tools/supervise/advice.h"
#include "tools/supervise/verdict_text.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

static bool outcome_is(const RankFile *file, Outcome outcome)
{
    return strcmp(format_meta_get(&file->meta, "outcome", ""),
                  tool_summary_outcome_name(outcome)) == 0;
}

/* A rank that was killed in its own code may never make another call. */
static bool may_never_end(const RankFile *file)
{
    return tool_solo_was_killed(file) && !outcome_is(file, OUTCOME_FINISHED) &&
           (file->status.activity.state != ACTIVITY_INSIDE ||
            format_meta_number(&file->meta, "threaded", 0));
}

static Verdict judge(Replay *replay, const Observation *job)
{
    const RankFile *file = ((const SoloSpec *)replay->plan.context)->file;
    SoloEnding recorded = {.ending = file->status.ending.kind,
                           .code = file->status.ending.code,
                           .finalized = file->status.finalized,
                           .may_never_end = may_never_end(file),
                           .job_status =
                               (int)format_meta_number(&file->meta, "exit_status", EXIT_HANG)};
    return tool_judge_solo(job, &recorded);
}

static void print_divergence(FILE *out, const Replay *replay, int slot, const RankFile *file)
{
    RankDetails details;
    tool_board_source_details(&replay->source, slot, &details);
    const RankStatus *status = &details.status;
    fprintf(out, "rank %d left the extract at call %" PRIu64, file->rank, status->calls);
    char *place = tool_symbols_place(&status->ending.backtrace);
    if (place)
        tool_text_put(out, base_format(", in %s", place));
    free(place);
    if (tool_board_source_snapshot(&replay->source, slot).state == BOARD_DIVERGED) {
        fprintf(out, "\n%s", details.divergence);
        return;
    }
    fputs("\n  recorded  ", out);
    tool_text_put(out, tool_solo_ending(&file->status));
    fputs("\n  replayed  ", out);
    tool_text_put(out, status->ending.kind == ENDING_NONE
                           ? base_format("ended with status %d", replay->supervisor.job.status)
                           : tool_solo_ending(status));
    fputc('\n', out);
    if (status->ending.kind != ENDING_EXIT)
        tool_symbols_print(out, &status->ending.backtrace);
}

static void print_faithful(FILE *out, const Verdict *verdict, const RankStatus *status,
                           const SoloSpec *spec)
{
    const RankFile *file = spec->file;
    if (verdict->kind == VERDICT_CUT) {
        fprintf(out, "rank %d has reached the end of its extract, at call %" PRIu64 " (%s)\n",
                file->rank, status->calls, format_call_name(status->activity.call));
        fputs("  In the job, it got no further: ", out);
        tool_text_print(out, format_meta_get(&file->meta, "summary", ""));
        fputs("\nmpirr: ", out);
    } else if (verdict->kind == VERDICT_FAILED && status->ending.kind != ENDING_NONE) {
        fprintf(out, "%s rank %d ",
                tool_solo_was_killed(file) ? "past the end of its extract," : "as recorded,",
                file->rank);
        tool_text_put(out, tool_solo_ending(status));
        fputs("\nmpirr: ", out);
    }
    fprintf(out,
            "replayed %s: rank %d of %d alone, %" PRIu64 " calls verified against the extract, %s",
            file->path, file->rank, file->size, status->calls,
            spec->no_verify ? "without the data sent" : "with the data sent");
    if (format_meta_number(&file->meta, "doubts", 0))
        fputs("; the replay that it was extracted from may have differed from the job", out);
    tool_verdict_print_caveats(out, verdict->caveats, "; results may differ, because ");
    fputc('\n', out);
}

static void print_verdict(FILE *out, const Replay *replay, const Verdict *verdict,
                          const SoloSpec *spec)
{
    RankSnapshot now = tool_supervisor_observation(&replay->supervisor).ranks[0];
    if (verdict->kind == VERDICT_INTERRUPTED) {
        fprintf(out, "the replay was interrupted after %" PRIu64 " calls\n", now.calls);
    } else if (verdict->kind == VERDICT_ERROR) {
        fprintf(out, "nothing was replayed: the command ended with status %d before MPI started\n",
                replay->supervisor.job.status);
    } else if (verdict->kind == VERDICT_STALLED) {
        fprintf(out, "the replay has stalled at call %" PRIu64 ": it is the turn of thread ",
                now.calls);
        tool_text_put(out, format_describe_thread(now.next_thread));
        fputs(", which does not make its call\n", out);
        tool_advice_print_threads(out, spec->file);
    } else if (verdict->kind == VERDICT_DIVERGED) {
        print_divergence(out, replay, SOLO_SLOT_RANK, spec->file);
        tool_advice_print_threads(out, spec->file);
    } else {
        RankDetails details;
        tool_board_source_details(&replay->source, SOLO_SLOT_RANK, &details);
        print_faithful(out, verdict, &details.status, spec);
    }
}

/* A rank that sent other data has diverged, but how it went on from there is told as well. */
static void explain(const Replay *replay, Verdict *verdict)
{
    SoloSpec spec = *(const SoloSpec *)replay->plan.context;
    bool sent_other_data =
        tool_board_source_snapshot(&replay->source, SOLO_SLOT_DATA).state == BOARD_DIVERGED;
    Text text;
    FILE *out = tool_text_open(&text);
    if (sent_other_data) {
        print_divergence(out, replay, SOLO_SLOT_DATA, spec.file);
        if (verdict->kind != VERDICT_DIVERGED)
            tool_advice_print_threads(out, spec.file);
        fputs("mpirr: ", out);
        spec.no_verify = true;
    }
    print_verdict(out, replay, verdict, &spec);
    verdict->report = tool_text_close(&text);
    verdict->report[text.size - 1] = '\0';
    verdict->caveats |= (uint32_t)format_meta_number(&spec.file->meta, "doubts", 0);
    if (sent_other_data && verdict->kind != VERDICT_INTERRUPTED) {
        verdict->kind = VERDICT_DIVERGED;
        verdict->status = EXIT_MPIRR;
    }
}

static Replay *start(SoloSpec *spec, const SoloLaunch *launch)
{
    static const ReplayKind kind = {.judge = judge, .explain = explain};
    return tool_replay_start(&(ReplayPlan){.kind = &kind,
                                           .context = spec,
                                           .extract = spec->file,
                                           .record = spec->file->path,
                                           .files = spec->files},
                             &(JobSpec){.command = launch->command.items,
                                        .directory = launch->directory,
                                        .preload = "solo",
                                        .variables = launch->variables.items,
                                        .input = launch->input ? fileno(launch->input) : 0});
}

Verdict tool_solo_run(const SoloSpec *spec)
{
    SoloSpec context = *spec;
    SoloLaunch launch;
    Verdict verdict =
        tool_replay_complete(tool_solo_prepare(&launch, spec) ? start(&context, &launch) : NULL);
    tool_solo_free(&launch);
    verdict.rank = spec->file->rank;
    return verdict;
}
