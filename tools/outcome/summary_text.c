/* A summary in words. */
#include "tools/outcome/summary.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tools/outcome/thread_text.h"
#include "tools/util/symbols.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

enum { MOST_GROUPS = 24, MOST_IN_CYCLE = 16, MOST_PROBLEMS = 10 };

const char *tool_summary_outcome_name(Outcome outcome)
{
    static const char *const names[] = {"finished", "failed",  "hung",
                                        "killed",   "running", "unknown"};
    return names[outcome];
}

static void print_ending(FILE *out, EndingKind kind, int code, bool finalized)
{
    switch (kind) {
    case ENDING_NONE:
        fputs("vanished (by SIGKILL, as for lack of memory, or a crash in its own signal handler)",
              out);
        break;
    case ENDING_EXIT:
        fprintf(out, "exited with status %d%s", code, finalized ? "" : " without MPI_Finalize");
        break;
    case ENDING_CRASH:
    case ENDING_KILLED:
        fputs(kind == ENDING_CRASH ? "crashed with " : "was killed by ", out);
        tool_text_put(out, tool_text_signal(code));
        break;
    case ENDING_ABORT:
        fprintf(out, "called MPI_Abort with code %d", code);
        break;
    case ENDING_MPI_ERROR:
        fputs("had a fatal MPI error", out);
        break;
    }
}

char *tool_summary_ending(const RankStatus *status)
{
    const Ending *ending = &status->ending;
    Text text;
    FILE *out = tool_text_open(&text);
    if (status->raised) {
        fputs("raised ", out);
        tool_text_put(out, base_format("%.*s", (int)strcspn(ending->text, "\n"), ending->text));
        return tool_text_close(&text);
    }
    print_ending(out, ending->kind, ending->code, status->finalized);
    if (status->overflowed) {
        fputs(" from a stack overflow", out);
    } else if (ending->kind == ENDING_CRASH &&
               (ending->code == SIGSEGV || ending->code == SIGBUS)) {
        fprintf(out, " on address 0x%" PRIx64, ending->address);
    } else if (ending->kind == ENDING_MPI_ERROR && *ending->text) {
        /* MPICH goes on with a stack of errors, a line each. */
        const char *end = strstr(ending->text, ", error stack:");
        end = end ? end : strchrnul(ending->text, '\n');
        tool_text_put(out, base_format(" (%.*s)", (int)(end - ending->text), ending->text));
    }
    return tool_text_close(&text);
}

static void print_first(FILE *out, const RunSummary *summary)
{
    const RankSummary *rank = &summary->ranks[summary->first_failed];
    fprintf(out, "rank %d ", summary->first_failed);
    tool_text_put(out, tool_summary_ending(summary->failure));
    const ThreadSummary *only = tool_rank_sole_caller(rank);
    if (rank->raised) {
        only = NULL;
        fprintf(out, ", after call %" PRIu64, summary->failure->ending.raised_after);
    } else if (rank->calls == 0)
        fputs(", before MPI_Init", out);
    else
        fprintf(out, " %s call %" PRIu64, only && only->state == ACTIVITY_INSIDE ? "at" : "after",
                rank->calls);
    if (only && only->call != CALL_MPI_Abort && only->call != CALL_NONE)
        fprintf(out, " (%s)", format_call_name(only->call));
    if (rank->place)
        tool_text_put(out, base_format(", in %s", rank->place));
}

static void print_kill(FILE *out, const RunSummary *summary)
{
    int signal = (int)format_meta_number(&summary->record->job, "signal", 0);
    fputs(signal ? "the job was ended by " : "the job was killed", out);
    if (signal)
        tool_text_put(out, tool_text_signal(signal));
}

/* A poll is a call that gives a flag. */
static bool is_polling(const ThreadSummary *thread)
{
    if (thread->state == ACTIVITY_INSIDE)
        return strchr(format_call_info(thread->call)->roles, 'F');
    return thread->state == ACTIVITY_POLLING && !tool_thread_is_blocked(thread);
}

/* A rank that polls in vain may be waiting, or computing between its polls. */
static void print_hang(FILE *out, const RunSummary *summary)
{
    bool polls = false;
    for (int number = 0; number < summary->record->size; number++) {
        const RankSummary *rank = &summary->ranks[number];
        for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++)
            polls |= is_polling(it);
    }
    fputs(summary->cycle_length ? "the job hung in a deadlock" : "the job hung", out);
    if (polls)
        fputs(", unless a rank was still at work between its polls", out);
}

char *tool_summary_headline(const RunSummary *summary)
{
    Text text;
    FILE *out = tool_text_open(&text);
    switch (summary->outcome) {
    case OUTCOME_FINISHED:
        fputs("every rank finished", out);
        if (summary->status != 0)
            fprintf(out, ", and the command exited with status %d", summary->status);
        break;
    case OUTCOME_FAILED:
        print_first(out, summary);
        break;
    case OUTCOME_HUNG:
        print_hang(out, summary);
        break;
    case OUTCOME_KILLED:
        print_kill(out, summary);
        break;
    case OUTCOME_RUNNING:
        fputs("the job is still running", out);
        break;
    case OUTCOME_UNKNOWN:
        fputs(summary->damaged ? "the record is damaged, and does not say how the job ended"
                               : "the recording stopped before the job ended",
              out);
        break;
    }
    if (summary->first_failed >= 0 && summary->outcome != OUTCOME_FAILED) {
        fputs("; first, ", out);
        print_first(out, summary);
    }
    return tool_text_close(&text);
}

static char *describe_rank(const RunSummary *summary, const RankSummary *rank, bool detailed)
{
    Text text;
    FILE *out = tool_text_open(&text);
    if (rank->damage != DAMAGE_NONE) {
        fputs(rank->damage == DAMAGE_MISSING ? "record missing" : "record damaged", out);
    } else if (rank->stopped_errno) {
        fprintf(out, "recording stopped (%s)", strerror((int)rank->stopped_errno));
    } else if (rank->raised) {
        fputs("raised an exception", out);
    } else if (rank->failed) {
        print_ending(out, rank->ending, rank->code, rank->finalized);
    } else if (rank->finalized && !tool_threads_are_blocked(rank)) {
        fputs(rank->ending == ENDING_EXIT ? "finished" : "past MPI_Finalize", out);
    } else if (rank->thread_count == 0) {
        fputs(summary->outcome == OUTCOME_RUNNING ? "not seen yet" : "starting", out);
    } else {
        tool_threads_print(out, rank, detailed);
        return tool_text_close(&text);
    }
    if (rank->place)
        tool_text_put(out, base_format(", at %s", rank->place));
    return tool_text_close(&text);
}

typedef struct {
    char *text;
    int *ranks;
    size_t count, capacity;
} Group;

/* Ranks that read alike share a group. The last group takes all that fit in no other. */
static size_t make_groups(const RunSummary *summary, bool detailed, Group groups[MOST_GROUPS + 1])
{
    size_t count = 0;
    for (int rank = 0; rank < summary->record->size; rank++) {
        if (rank == summary->first_failed && summary->outcome == OUTCOME_FAILED)
            continue;
        char *text = describe_rank(summary, &summary->ranks[rank], detailed);
        size_t at = 0;
        while (at < count && at < MOST_GROUPS && strcmp(groups[at].text, text) != 0)
            at++;
        if (at == count)
            groups[count++] = (Group){
                .text = base_format("%s", at < MOST_GROUPS ? text : "elsewhere; see info --json")};
        Group *group = &groups[at];
        group->ranks = base_reserve(group->ranks, &group->capacity, group->count + 1, sizeof rank);
        group->ranks[group->count++] = rank;
        free(text);
    }
    return count;
}

static void free_groups(Group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(groups[i].text);
        free(groups[i].ranks);
    }
}

static void print_lines(FILE *out, int indent, const char *text)
{
    for (; *text; text++) {
        fputc(*text, out);
        if (*text == '\n')
            fprintf(out, "%*s", indent, "");
    }
    fputc('\n', out);
}

static void print_group(FILE *out, const RunSummary *summary, const Group *group, bool detailed)
{
    char *ranks = tool_text_ranks(group->ranks, group->count);
    int indent = fprintf(out, "  %-10s  ", ranks);
    print_lines(out, indent, group->text);
    char *example = describe_rank(summary, &summary->ranks[group->ranks[0]], true);
    if (!detailed && strcmp(example, group->text) != 0)
        print_lines(out, fprintf(out, "    such as rank %d: ", group->ranks[0]), example);
    free(example);
    free(ranks);
}

/* "2", or in a cycle of threads "2/main.1". */
static void print_member(FILE *out, const RunSummary *summary, size_t at)
{
    if (!summary->thread_cycle) {
        fprintf(out, "%d", summary->cycle[at]);
        return;
    }
    ThreadRef ref = summary->thread_cycle[at];
    fprintf(out, "%d/", ref.rank);
    tool_text_put(out, format_describe_thread(summary->ranks[ref.rank].threads[ref.index].thread));
}

/* Any thread could end such a wait, as for a semaphore. */
static bool has_unknown_holder(const RunSummary *summary)
{
    for (size_t i = 0; i < summary->thread_cycle_length; i++) {
        const RankSummary *rank = &summary->ranks[summary->thread_cycle[i].rank];
        const ThreadSummary *thread = &rank->threads[summary->thread_cycle[i].index];
        if (tool_thread_is_blocked(thread) && !thread->has_holder && rank->thread_count > 2)
            return true;
    }
    return false;
}

static void print_cycle(FILE *out, const RunSummary *summary)
{
    size_t length = summary->thread_cycle ? summary->thread_cycle_length : summary->cycle_length;
    fputs("  cycle       ", out);
    for (size_t i = 0; i < length && i < MOST_IN_CYCLE; i++) {
        print_member(out, summary, i);
        fputs(" -> ", out);
    }
    if (length > MOST_IN_CYCLE)
        fprintf(out, "(%zu more) -> ", length - MOST_IN_CYCLE);
    print_member(out, summary, 0);
    if (summary->outcome != OUTCOME_HUNG)
        fputs(": a deadlock, unless a message is on its way\n", out);
    else
        fprintf(out, ": each %s %s for the next\n", summary->thread_cycle ? "thread" : "rank",
                has_unknown_holder(summary) ? "may be waiting" : "waits");
}

static void print_mismatches(FILE *out, const RunSummary *summary)
{
    for (size_t i = 0; i < summary->mismatch_count; i++)
        fprintf(out, "  mismatch    %s\n", summary->mismatches[i]);
}

void tool_summary_print_ranks(FILE *out, const RunSummary *summary)
{
    Group groups[MOST_GROUPS + 1];
    size_t count = make_groups(summary, true, groups);
    bool detailed = count <= MOST_GROUPS;
    if (!detailed) {
        free_groups(groups, count);
        count = make_groups(summary, false, groups);
    }
    for (size_t i = 0; i < count; i++)
        print_group(out, summary, &groups[i], detailed);
    free_groups(groups, count);
    if (summary->cycle_length)
        print_cycle(out, summary);
    print_mismatches(out, summary);
}

void tool_summary_print(FILE *out, const RunSummary *summary)
{
    Style style = summary->outcome == OUTCOME_FINISHED  ? STYLE_GOOD
                  : summary->outcome == OUTCOME_RUNNING ? STYLE_BOLD
                                                        : STYLE_BAD;
    fputs(tool_style(out, style), out);
    tool_text_put(out, tool_summary_headline(summary));
    fprintf(out, "%s\n", tool_style(out, STYLE_PLAIN));
    if (summary->failure)
        tool_symbols_print(out, &summary->failure->ending.backtrace);
    if (summary->outcome != OUTCOME_FINISHED)
        tool_summary_print_ranks(out, summary);
    else
        print_mismatches(out, summary);
}

void tool_summary_print_damage(FILE *out, const RunSummary *summary, const char *prefix)
{
    int size = summary->record->size;
    int *missing = base_alloc((size_t)size, sizeof *missing);
    size_t missing_count = 0;
    int problems = 0;
    for (int rank = 0; rank < size; rank++) {
        const RankSummary *about = &summary->ranks[rank];
        if (about->damage == DAMAGE_MISSING)
            missing[missing_count++] = rank;
        else if (about->problem && problems++ < MOST_PROBLEMS)
            fprintf(out, "%s%s\n", prefix, about->problem);
        else if (!about->problem && about->stopped_errno && problems++ < MOST_PROBLEMS)
            fprintf(out, "%sthe recording of rank %d stopped at call %" PRIu64 ": %s\n", prefix,
                    rank, about->calls, strerror((int)about->stopped_errno));
    }
    if (problems > MOST_PROBLEMS)
        fprintf(out, "%sand %d more ranks' records are damaged\n", prefix,
                problems - MOST_PROBLEMS);
    if (missing_count == 1) {
        fprintf(out, "%s%s\n", prefix, summary->ranks[*missing].problem);
    } else if (missing_count > 1) {
        fprintf(out, "%sthe files of ", prefix);
        tool_text_put(out, tool_text_ranks(missing, missing_count));
        fprintf(out, " are missing from %s\n", summary->record->ranks_dir);
    }
    if (summary->record->job_problem)
        fprintf(out, "%s%s\n", prefix, summary->record->job_problem);
    free(missing);
}
