#include "tools/supervise/verdict_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/describe.h"
#include "tools/launch/diagnose.h"
#include "tools/launch/launcher.h"
#include "tools/outcome/jobs.h"
#include "tools/supervise/advice.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"
#include "tools/util/unpack.h"

enum { MOST_LISTED = 8 };

static void print_place(FILE *out, const RankStatus *status)
{
    char *place = tool_symbols_place(&status->ending.backtrace);
    if (place)
        tool_text_put(out, base_format(", in %s", place));
    free(place);
}

static void print_ending(FILE *out, const char *label, const RankStatus *status)
{
    fprintf(out, "  %s  ", label);
    tool_text_put(out, tool_summary_ending(status));
    fprintf(out, ", after call %" PRIu64, status->calls);
    print_place(out, status);
    fputc('\n', out);
}

void tool_verdict_print_caveats(FILE *out, uint32_t caveats, const char *before)
{
    static const char *const reasons[] = {"it made calls that are not reproduced",
                                          "the record lacks the match of some receives",
                                          "it read clocks more or less often",
                                          "a floating-point reduction had other bits",
                                          "other threads made some calls",
                                          "some files were not as recorded",
                                          "some reads of the cycle counter were not recorded",
                                          "it changed the buffer of a send that was under way",
                                          "a rank started another MPI job",
                                          "some data differed in what looks like padding",
                                          "software that the run used has changed",
                                          "threads left their recorded order"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (caveats >> i & 1) {
            fprintf(out, "%s%s", before, reasons[i]);
            before = ", and ";
        }
    }
}

static void print_advice(FILE *out, const Evidence *evidence, const Verdict *verdict)
{
    if (verdict->caveats) {
        tool_verdict_print_caveats(out, verdict->caveats, "  Before that, ");
        fputs(".\n", out);
    }
    tool_advice_print(out, evidence, verdict);
}

static void print_divergence(FILE *out, const Evidence *evidence, int rank)
{
    BoardState state = evidence->job.ranks[rank].state;
    RankDetails details;
    tool_board_source_details(evidence->source, rank, &details);
    const RankStatus *status = &details.status;
    fprintf(out, "rank %d left the record at call %" PRIu64, rank, status->calls);
    print_place(out, status);
    fputc('\n', out);
    if (state == BOARD_DIVERGED) {
        size_t length = strlen(details.divergence);
        fprintf(out, "%s%s", details.divergence,
                length && details.divergence[length - 1] != '\n' ? "\n" : "");
        return;
    }
    RankFile file;
    format_record_open_rank(evidence->summary->record, rank, &file);
    if (format_ending_is_kill(file.status.ending.kind))
        fputs("  recorded  more calls\n", out);
    else
        print_ending(out, "recorded", &file.status);
    format_rank_close(&file);
    if (state == BOARD_PARKED) {
        fputs("  replayed  it survived that call\n", out);
        return;
    }
    print_ending(out, "replayed", status);
    if (status->ending.kind != ENDING_EXIT)
        tool_symbols_print(out, &status->ending.backtrace);
}

/* Ranks that have only run out of record may seem to wait for each other. */
static void print_rank_positions(FILE *out, const Evidence *evidence)
{
    RunSummary now;
    tool_board_source_summarise(evidence->source, &now);
    for (int rank = 0; rank < now.record->size; rank++) {
        const RankSummary *recorded = &evidence->summary->ranks[rank];
        if (recorded->damage != DAMAGE_NONE || recorded->stopped_errno ||
            evidence->summary->may_be_torn)
            now.cycle_length = 0;
    }
    tool_summary_print_ranks(out, &now);
    tool_summary_free(&now);
}

static void print_early_end(FILE *out, const Evidence *evidence)
{
    const RunSummary *summary = evidence->summary;
    int size = summary->record->size;
    int absent = 0;
    int finalized = 0;
    for (int rank = 0; rank < size; rank++) {
        absent += evidence->job.ranks[rank].state == BOARD_ABSENT;
        finalized += evidence->job.ranks[rank].finalized;
    }
    fputs("the job ended in another way than the record says\n  recorded  ", out);
    tool_text_put(out, tool_summary_headline(summary));
    fprintf(out, "\n  replayed  the command exited with status %d", evidence->job.status);
    if (absent)
        fprintf(out, ", and only %d of the %d ranks had started", size - absent, size);
    fputs(finalized < size && !absent ? ", with the ranks here:\n" : "\n", out);
    if (finalized < size && !absent)
        print_rank_positions(out, evidence);
}

static void print_stall(FILE *out, const Evidence *evidence)
{
    fprintf(out, "the replay has stalled: every rank waits, and none has got on for %.0f s\n",
            evidence->job.since_progress);
    print_rank_positions(out, evidence);
    int listed = 0;
    for (int rank = 0; rank < evidence->summary->record->size && listed < MOST_LISTED; rank++) {
        const RankSnapshot *now = &evidence->job.ranks[rank];
        if (now->state != BOARD_RUNNING || !now->awaits_thread)
            continue;
        listed++;
        fprintf(out, "  On rank %d it is the turn of thread ", rank);
        tool_text_put(out, format_describe_thread(now->next_thread));
        RankDetails details;
        tool_board_source_details(evidence->source, rank, &details);
        if (details.next_tid)
            fprintf(out, " (id %d), which has not made its call.\n", details.next_tid);
        else
            fputs(", which is not running.\n", out);
    }
}

static void print_verified(FILE *out, const Evidence *evidence, const Verdict *verdict)
{
    const Record *record = evidence->summary->record;
    fprintf(out, "replayed %s: %d rank%s, %" PRIu64 " calls and %" PRIu64 " receive%s",
            record->name, record->size, tool_plural((uint64_t)record->size), verdict->calls,
            verdict->receives, tool_plural(verdict->receives));
    if (format_meta_number(&record->meta, "verify", 0))
        fprintf(out, " verified against the record, with %" PRIu64 " payload%s", verdict->payloads,
                tool_plural(verdict->payloads));
    else
        fputs(" verified against the record, without payloads", out);
    tool_verdict_print_caveats(out, verdict->caveats, "; results may differ, because ");
    fputc('\n', out);
}

static void print_failure(FILE *out, const Evidence *evidence, int rank)
{
    RankDetails details;
    tool_board_source_details(evidence->source, rank, &details);
    const RankStatus *status = &details.status;
    fprintf(out, "as recorded, rank %d ", rank);
    tool_text_put(out, tool_summary_ending(status));
    if (status->raised)
        fprintf(out, ", after call %" PRIu64, status->ending.raised_after);
    else
        fprintf(out, " %s call %" PRIu64, evidence->job.ranks[rank].threads_in_mpi ? "at" : "after",
                status->calls);
    print_place(out, status);
    char *place = tool_symbols_place(&status->ending.backtrace);
    const char *recorded = evidence->summary->ranks[rank].place;
    if (place && recorded && strcmp(place, recorded) != 0)
        tool_text_put(out, base_format(" (in the record, it was in %s)", recorded));
    free(place);
    fputc('\n', out);
}

static void print_faithful(FILE *out, const Evidence *evidence, const Verdict *verdict)
{
    const RunSummary *summary = evidence->summary;
    if (verdict->kind == VERDICT_FAILED) {
        print_failure(out, evidence, verdict->rank);
    } else if (verdict->kind == VERDICT_CUT && verdict->status == EXIT_MPIRR) {
        fputs("the usable part of the record ends here; the job went on\n", out);
        print_rank_positions(out, evidence);
    } else if (verdict->kind != VERDICT_FINISHED) {
        fputs("the replay has reached the end of the record: ", out);
        tool_summary_print(out, summary);
    }
    fputs(verdict->kind == VERDICT_FINISHED ? "" : "mpirr: ", out);
    print_verified(out, evidence, verdict);
}

/* A command that the user gives may name another copy of the program, and a container may have its
 * own. */
static bool lacks_program(const Evidence *evidence, const char *program)
{
    bool is_wanted = evidence->is_recorded_command;
    for (char *const *word = evidence->command; *word; word++)
        is_wanted |= strcmp(*word, program) == 0;
    return is_wanted && evidence->job.status != EXIT_MPIRR && *program && !tool_pack_software() &&
           !tool_apptainer_find(evidence->command) && access(program, F_OK) != 0;
}

static void print_silence(FILE *out, const Evidence *evidence)
{
    const Record *record = evidence->summary->record;
    const char *program = format_meta_get(&record->meta, "program", "");
    fputs("nothing was replayed\n", out);
    if (lacks_program(evidence, program)) {
        fputs("  The recorded program is not here: ", out);
        tool_text_print(out, program);
        char *name = tool_text_quote(record->name);
        fprintf(out,
                "\n  Put it back, or name your build of it: "
                "mpirr replay %s -- mpiexec -n %d PROGRAM [ARGUMENT...]\n",
                name, record->size);
        free(name);
        return;
    }
    tool_advice_print_software(out, record, program, evidence->command);
    char *why = tool_diagnose_silence(evidence->command, evidence->job.status);
    fprintf(out, "%s\n", why);
    free(why);
}

char *tool_verdict_explain(const Evidence *evidence, const Verdict *verdict)
{
    Text text;
    FILE *out = tool_text_open(&text);
    tool_jobs_print_prefix(out, evidence->summary->record);
    if (tool_verdict_is_faithful(verdict)) {
        print_faithful(out, evidence, verdict);
    } else if (verdict->kind == VERDICT_INTERRUPTED) {
        fprintf(out, "the replay was interrupted after %" PRIu64 " calls\n", verdict->calls);
    } else if (verdict->kind == VERDICT_ERROR) {
        print_silence(out, evidence);
    } else {
        if (verdict->kind == VERDICT_STALLED)
            print_stall(out, evidence);
        else if (verdict->rank >= 0)
            print_divergence(out, evidence, verdict->rank);
        else
            print_early_end(out, evidence);
        print_advice(out, evidence, verdict);
    }
    char *report = tool_text_close(&text);
    report[text.size - 1] = '\0';
    return report;
}

void tool_verdict_print(const Verdict *verdict)
{
    if (*verdict->report)
        fprintf(stderr, "mpirr: %s\n", verdict->report);
}
