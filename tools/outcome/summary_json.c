/* A summary as JSON; docs/commands/info.md describes the keys. */
#include "tools/outcome/summary.h"

#include <inttypes.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tools/outcome/thread_text.h"
#include "tools/util/symbols.h"

/* Each of N waiting ranks may miss N others. */
enum { MOST_ABSENT = 32 };

static const char *const ENDINGS[] = {"none", "exit", "crash", "killed", "abort", "mpi_error"};

static json_t *rank_list(const int *ranks, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(ranks[i]));
    return array;
}

static json_t *need_json(const NeedSummary *wanted)
{
    const Need *need = &wanted->need;
    const char *call = format_call_name(need->call);
    if (need->kind == NEED_COLLECTIVE)
        return json_pack("{ss ss ss so sI}", "kind", "collective", "call", call, "comm",
                         wanted->comm->name, "absent",
                         rank_list(wanted->absent, wanted->absent_count < MOST_ABSENT
                                                       ? wanted->absent_count
                                                       : MOST_ABSENT),
                         "absent_count", (json_int_t)wanted->absent_count);
    if (need->kind != NEED_RECEIVE && need->kind != NEED_SEND)
        return json_pack("{ss ss}", "kind", "other", "call", call);
    return json_pack("{ss ss ss so so}", "kind", need->kind == NEED_SEND ? "send" : "receive",
                     "call", call, "comm", wanted->comm->name, "rank",
                     tool_json_known(wanted->world_peer), "tag", tool_json_known(need->tag));
}

static json_t *name_json(uint64_t thread)
{
    return tool_json_take(format_describe_thread(thread));
}

static json_t *thread_json(const ThreadSummary *thread)
{
    static const char *const states[] = {"running", "inside", "returned", "polling"};
    json_t *needs = json_array();
    for (size_t i = 0; i < thread->need_count; i++)
        json_array_append_new(needs, need_json(&thread->needs[i]));
    if (thread->wait != WAIT_NONE && thread->wait != WAIT_IDLE)
        json_array_append_new(
            needs, json_pack("{ss so sb}", "kind", tool_thread_wait_name(thread->wait), "thread",
                             thread->has_holder ? name_json(thread->holder) : json_null(), "timed",
                             thread->is_timed));
    const char *state = thread->wait == WAIT_NONE   ? states[thread->state]
                        : thread->wait == WAIT_IDLE ? "idle"
                                                    : "waiting";
    return json_pack("{so ss? ss so so sb}", "thread", name_json(thread->thread), "call",
                     thread->state == ACTIVITY_UNUSED ? NULL : format_call_name(thread->call),
                     "state", state, "place", tool_json_text(thread->place), "waits_for", needs,
                     "waits_for_any", thread->needs_any);
}

static json_t *thread_cycle_json(const RunSummary *summary)
{
    json_t *array = json_array();
    for (size_t i = 0; i < summary->thread_cycle_length && summary->cycle_length; i++) {
        ThreadRef ref = summary->thread_cycle[i];
        json_array_append_new(
            array, json_pack("{si so}", "rank", ref.rank, "thread",
                             name_json(summary->ranks[ref.rank].threads[ref.index].thread)));
    }
    return array;
}

static json_t *rank_json(const RankSummary *rank, int number)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < rank->thread_count; i++)
        json_array_append_new(threads, thread_json(&rank->threads[i]));
    return json_pack(
        "{si so sI ss so sb so so sI sI sI sI sI sI sI sI sI so so}", "rank", number, "host",
        tool_json_text(rank->host), "pid", (json_int_t)rank->pid, "ending", ENDINGS[rank->ending],
        "code", rank->ending == ENDING_NONE ? json_null() : json_integer(rank->code), "finalized",
        rank->finalized, "place", tool_json_text(rank->place), "threads", threads, "calls",
        (json_int_t)rank->calls, "events", (json_int_t)rank->events, "receives",
        (json_int_t)rank->receives, "wildcard_receives", (json_int_t)rank->wildcards, "sends",
        (json_int_t)rank->sends, "failed_polls", (json_int_t)rank->polls, "clock_reads",
        (json_int_t)rank->clock_reads, "debts", (json_int_t)rank->unresolved, "bytes",
        (json_int_t)rank->bytes, "stopped",
        tool_json_text(rank->stopped_errno ? strerror((int)rank->stopped_errno) : NULL), "problem",
        tool_json_text(rank->problem));
}

static json_t *failure_json(const RunSummary *summary)
{
    const RankStatus *status = summary->failure;
    if (!status)
        return json_null();
    const Ending *ending = &status->ending;
    return json_pack("{si ss si sI so so sb so so so}", "rank", summary->first_failed, "ending",
                     status->raised ? "exception" : ENDINGS[ending->kind], "code", ending->code,
                     "calls", (json_int_t)status->calls, "description",
                     tool_json_take(tool_summary_ending(status)), "message",
                     tool_json_text(*ending->text ? ending->text : NULL), "stack_overflow",
                     status->overflowed != 0, "address",
                     ending->kind == ENDING_CRASH && !status->raised
                         ? json_sprintf("0x%" PRIx64, ending->address)
                         : json_null(),
                     "place", tool_json_text(summary->ranks[summary->first_failed].place),
                     "backtrace", tool_symbols_json(&ending->backtrace));
}

json_t *tool_summary_json(const RunSummary *summary)
{
    json_t *ranks = json_array();
    for (int rank = 0; rank < summary->record->size; rank++)
        json_array_append_new(ranks, rank_json(&summary->ranks[rank], rank));
    json_t *mismatches = json_array();
    for (size_t i = 0; i < summary->mismatch_count; i++)
        json_array_append_new(mismatches, tool_json_text(summary->mismatches[i]));
    return json_pack(
        "{ss so so so so so so so so}", "outcome", tool_summary_outcome_name(summary->outcome),
        "summary", tool_json_take(tool_summary_headline(summary)), "exit_status",
        summary->outcome == OUTCOME_RUNNING ? json_null() : json_integer(summary->status),
        "first_failed", tool_json_known(summary->first_failed), "failure", failure_json(summary),
        "cycle", rank_list(summary->cycle, summary->cycle_length), "thread_cycle",
        thread_cycle_json(summary), "mismatches", mismatches, "ranks", ranks);
}
