/* mpirr diff */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/analysis/contrast.h"
#include "tools/analysis/show.h"
#include "tools/util/cli.h"
#include "tools/util/text.h"
#include "tools/trace/store.h"

enum { EXIT_DIFFERENT = 1, EXIT_TROUBLE = 2, MOST_SHOWN = 20 };

static bool json, afresh;

static const Option options[] = {
    {"json", .help = "print one JSON object", .flag = &json},
    {"retrace", .help = "replay even if a record has a trace", .flag = &afresh},
    {0},
};

static const char *const RUN_KEYS[] = {"good", "bad"};

typedef struct {
    int size;
    Record records[RUNS];
    char *endings[RUNS];
    Trace *traces[RUNS]; /* NULL if the records show that there is no need */
    Contrast contrast;
    FirstDifference difference;
} Diff;

static bool any_rank(const Diff *diff, const bool *ranks)
{
    return memchr(ranks, true, (size_t)diff->size);
}

/* A difference in calls is only worth telling when nothing has explained it. */
static bool has_bare_calls(const Diff *diff)
{
    return diff->contrast.rank >= 0 && diff->difference.match.rank < 0 &&
           diff->difference.completion.rank < 0;
}

static bool differs_in_substance(const Diff *diff)
{
    return diff->difference.match.rank >= 0 || diff->difference.completion.rank >= 0 ||
           diff->difference.send_count || diff->contrast.rank >= 0 ||
           any_rank(diff, diff->contrast.endings);
}

static bool differs(const Diff *diff)
{
    return differs_in_substance(diff) || any_rank(diff, diff->contrast.polls) ||
           any_rank(diff, diff->contrast.clocks);
}

static void show_site(const Trace *trace, const TraceSite *site, const char *verb, char *details)
{
    char *call = analysis_show_call(trace, site->call, site->place);
    analysis_show(trace->places[site->place].label, SEVERITY_NOTE, "in %s, %s %s %s", trace->record,
                  verb, call, details);
    free(call);
    free(details);
}

static void show_message(const Trace *trace, uint32_t message, const char *verb)
{
    show_site(trace, analysis_message_site(trace, message), verb,
              analysis_show_message(trace, message));
}

static void show_first(const Diff *diff, const Difference *first, const TraceSite *site,
                       const char *what)
{
    const Trace *bad = diff->traces[BAD];
    char *call = analysis_show_call(bad, site->call, site->place);
    analysis_show(bad->places[site->place].label, SEVERITY_WARNING, "%s: %s, on rank %d%s", what,
                  call, first->rank, first->before_failure ? ", in the failure's past" : "");
    free(call);
}

static void show_match(const Diff *diff)
{
    const Difference *match = &diff->difference.match;
    const TraceSite *site = analysis_receive_site(diff->traces[BAD], match->index[BAD]);
    show_first(diff, match, site, "the first match that differs");
    const char *place = diff->traces[BAD]->places[site->place].label;
    for (int run = 0; run < RUNS; run++) {
        const Trace *trace = diff->traces[run];
        TraceReceive receive = analysis_receive(trace, match->index[run]);
        char *verb = base_format("event %" PRIu32 " matched", receive.position);
        if (receive.message != TRACE_NONE)
            show_message(trace, receive.message, verb);
        else
            analysis_show(place, SEVERITY_NOTE, "in %s, event %" PRIu32 " was cancelled",
                          trace->record, receive.position);
        free(verb);
    }
    uint64_t others = diff->difference.match_count - 1;
    if (others)
        analysis_show(diff->records[BAD].name, SEVERITY_NOTE, "%" PRIu64 " other %s too", others,
                      others == 1 ? "match differs" : "matches differ");
}

/* The call that began the operation, and the operation's message if it has one. */
static const TraceSite *operation_of(const Trace *trace, int rank, uint32_t index,
                                     uint32_t *message)
{
    TraceDone done = analysis_done(trace, index);
    *message = done.kind == DONE_SEND      ? done.index
               : done.kind == DONE_RECEIVE ? analysis_receive(trace, done.index).message
                                           : TRACE_NONE;
    return done.kind == DONE_SEND ? analysis_message_site(trace, done.index)
           : done.kind == DONE_RECEIVE
               ? analysis_receive_site(trace, done.index)
               : analysis_call_site(trace, rank, analysis_collective(trace, done.index).enter_call);
}

static const TraceSite *completer(const Diff *diff)
{
    const Difference *completion = &diff->difference.completion;
    const Trace *bad = diff->traces[BAD];
    return analysis_call_site(bad, completion->rank,
                              analysis_done_call(bad, analysis_done(bad, completion->index[BAD])));
}

/* Two runs that complete the same request next can still differ in which call does. */
static bool joins_previous(const Trace *trace, int rank, uint32_t index)
{
    return index > trace->ranks[rank].dones.first &&
           analysis_done_call(trace, analysis_done(trace, index)) ==
               analysis_done_call(trace, analysis_done(trace, index - 1));
}

static void show_completion(const Diff *diff)
{
    const Difference *completion = &diff->difference.completion;
    show_first(diff, completion, completer(diff), "the first completion that differs");
    for (int run = 0; run < RUNS; run++) {
        const Trace *trace = diff->traces[run];
        uint32_t index = completion->index[run];
        uint32_t message;
        const TraceSite *site = operation_of(trace, completion->rank, index, &message);
        show_site(trace, site,
                  joins_previous(trace, completion->rank, index) ? "the call also completed"
                                                                 : "the next call completed",
                  message == TRACE_NONE ? base_format("on rank %d", completion->rank)
                                        : analysis_show_message(trace, message));
    }
}

static void show_sends(const Diff *diff, const SendChanges *changes)
{
    int run = changes->first[BAD] == TRACE_NONE ? GOOD : BAD;
    const Trace *trace = diff->traces[run];
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "rank %d made %" PRIu32 " send%s", changes->rank, changes->counts[BAD],
            tool_plural(changes->counts[BAD]));
    if (changes->counts[GOOD] != changes->counts[BAD])
        fprintf(out, " instead of %" PRIu32, changes->counts[GOOD]);
    if (changes->redirected)
        fprintf(out, ", %" PRIu32 " to another destination", changes->redirected);
    if (changes->altered)
        fprintf(out, ", %" PRIu32 " with another tag, communicator or size", changes->altered);
    analysis_show(trace->places[analysis_message_site(trace, changes->first[run])->place].label,
                  SEVERITY_WARNING, "%s", tool_text_close(&text));
    free(text.data);
    for (run = 0; run < RUNS; run++)
        if (changes->first[run] != TRACE_NONE)
            show_message(diff->traces[run], changes->first[run], "the first such is");
}

static void show_calls(const Diff *diff)
{
    const Contrast *contrast = &diff->contrast;
    analysis_show(diff->records[BAD].name, SEVERITY_WARNING,
                  "the calls of rank %d differ, though no match does", contrast->rank);
    for (int run = 0; run < RUNS; run++)
        analysis_show(diff->records[run].name, SEVERITY_NOTE, "event %" PRIu64 " is %s",
                      contrast->positions[run],
                      contrast->events[run] ? contrast->events[run] : "past the end");
}

static void show_ranks(const Diff *diff, const bool *ranks, Severity severity, const char *what)
{
    if (!any_rank(diff, ranks))
        return;
    char *where = analysis_show_ranks(diff->size, ranks);
    analysis_show(diff->records[BAD].name, severity, "%s on %s", what, where);
    free(where);
}

static void print_text(const Diff *diff)
{
    const FirstDifference *difference = &diff->difference;
    const Contrast *contrast = &diff->contrast;
    if (difference->completion.rank >= 0)
        show_completion(diff);
    if (difference->match.rank >= 0)
        show_match(diff);
    for (size_t i = 0; i < difference->send_count && i < MOST_SHOWN; i++)
        show_sends(diff, &difference->sends[i]);
    if (difference->send_count > MOST_SHOWN)
        analysis_show(diff->records[BAD].name, SEVERITY_NOTE,
                      "the sends of %zu ranks differ in all; --json lists them",
                      difference->send_count);
    if (has_bare_calls(diff))
        show_calls(diff);
    show_ranks(diff, contrast->endings, SEVERITY_WARNING, "the runs end differently");
    for (int run = 0; run < RUNS && any_rank(diff, contrast->endings); run++)
        analysis_show(diff->records[run].name, SEVERITY_NOTE, "%s", diff->endings[run]);
    char *polls = base_format("poll counts (%" PRIu64 " failed polls, then %" PRIu64 ") differ",
                              contrast->failed_polls[GOOD], contrast->failed_polls[BAD]);
    show_ranks(diff, contrast->polls, SEVERITY_NOTE, polls);
    free(polls);
    show_ranks(diff, contrast->clocks, SEVERITY_NOTE, "clock readings differ");
    if (differs(diff) && !differs_in_substance(diff))
        puts("every match, completion and send is the same");
}

static json_t *first_json(const Difference *first)
{
    return json_pack("{si sb}", "rank", first->rank, "before_failure", first->before_failure);
}

static json_t *match_json(const Diff *diff)
{
    const Difference *match = &diff->difference.match;
    if (match->rank < 0)
        return json_null();
    json_t *object = first_json(match);
    for (int run = 0; run < RUNS; run++) {
        const Trace *trace = diff->traces[run];
        uint32_t receive = match->index[run];
        json_object_set_new(
            object, RUN_KEYS[run],
            json_pack("{so so}", "receive", analysis_json_receive(trace, receive), "matched",
                      analysis_json_message(trace, analysis_receive(trace, receive).message)));
    }
    return object;
}

static json_t *completion_json(const Diff *diff)
{
    const Difference *completion = &diff->difference.completion;
    if (completion->rank < 0)
        return json_null();
    json_t *object = first_json(completion);
    const TraceSite *site = completer(diff);
    json_object_update_new(object, analysis_json_call(diff->traces[BAD], site->call, site->place));
    for (int run = 0; run < RUNS; run++) {
        const Trace *trace = diff->traces[run];
        uint32_t message;
        site = operation_of(trace, completion->rank, completion->index[run], &message);
        json_object_set_new(
            object, RUN_KEYS[run],
            json_pack("{so so sb}", "request", analysis_json_call(trace, site->call, site->place),
                      "message", analysis_json_message(trace, message), "with_previous",
                      joins_previous(trace, completion->rank, completion->index[run])));
    }
    return object;
}

static json_t *sends_json(const Diff *diff)
{
    json_t *list = json_array();
    for (size_t i = 0; i < diff->difference.send_count; i++) {
        const SendChanges *changes = &diff->difference.sends[i];
        json_t *object =
            json_pack("{si sI sI}", "rank", changes->rank, "redirected",
                      (json_int_t)changes->redirected, "altered", (json_int_t)changes->altered);
        for (int run = 0; run < RUNS; run++)
            json_object_set_new(
                object, RUN_KEYS[run],
                json_pack("{sI so}", "count", (json_int_t)changes->counts[run], "first",
                          analysis_json_message(diff->traces[run], changes->first[run])));
        json_array_append_new(list, object);
    }
    return list;
}

static void print_json(const Diff *diff)
{
    const Contrast *contrast = &diff->contrast;
    json_t *calls = has_bare_calls(diff) ? json_pack("{si}", "rank", contrast->rank) : json_null();
    json_t *report = json_pack("{sb sb}", "differ", differs(diff), "timing_only",
                               differs(diff) && !differs_in_substance(diff));
    for (int run = 0; run < RUNS; run++) {
        json_object_set_new(report, RUN_KEYS[run],
                            json_pack("{so so sI}", "record",
                                      tool_json_text(diff->records[run].name), "summary",
                                      tool_json_text(diff->endings[run]), "failed_polls",
                                      (json_int_t)contrast->failed_polls[run]));
        if (has_bare_calls(diff))
            json_object_set_new(calls, RUN_KEYS[run],
                                json_pack("{sI so}", "event", (json_int_t)contrast->positions[run],
                                          "text", tool_json_text(contrast->events[run])));
    }
    json_object_update_new(report,
                           json_pack("{so so sI so so so so so}", "first_completion",
                                     completion_json(diff), "first_match", match_json(diff),
                                     "match_count", (json_int_t)diff->difference.match_count,
                                     "sends", sends_json(diff), "calls", calls, "endings",
                                     analysis_json_ranks(diff->size, contrast->endings), "polls",
                                     analysis_json_ranks(diff->size, contrast->polls), "clocks",
                                     analysis_json_ranks(diff->size, contrast->clocks)));
    tool_json_print(report);
}

static bool compare(Diff *diff, char *const *command)
{
    const Record *records = diff->records;
    diff->size = records[BAD].size;
    if (records[GOOD].size != diff->size) {
        base_remark("cannot compare %s, of %d rank%s, with %s, of %d", records[GOOD].name,
                    records[GOOD].size, tool_plural((uint64_t)records[GOOD].size),
                    records[BAD].name, diff->size);
        return false;
    }
    if (strcmp(format_meta_get(&records[GOOD].meta, "build_id", ""),
               format_meta_get(&records[BAD].meta, "build_id", "")) != 0)
        base_remark("%s and %s are records of different executables", records[GOOD].name,
                    records[BAD].name);
    if (!analysis_contrast_find(records, &diff->contrast))
        return false;
    for (int run = 0; run < RUNS; run++) {
        RunSummary summary;
        tool_summary_skim(&summary, &records[run]);
        diff->endings[run] = tool_summary_headline(&summary);
        tool_summary_free(&summary);
        if (diff->contrast.identical)
            continue;
        diff->traces[run] = trace_store_get(&records[run], command, afresh ? TRACE_AFRESH : 0);
        if (!diff->traces[run])
            return false;
    }
    if (!diff->contrast.identical)
        analysis_difference_find(diff->traces, &diff->difference);
    return true;
}

static int run(const Arguments *arguments)
{
    Diff diff = {.difference = {.match.rank = -1, .completion.rank = -1}};
    int opened = 0;
    while (opened < RUNS && format_record_open(&diff.records[opened], arguments->operands[opened]))
        opened++;
    int status = EXIT_TROUBLE;
    if (opened == RUNS && compare(&diff, arguments->trailing)) {
        (json ? print_json : print_text)(&diff);
        status = differs(&diff) ? EXIT_DIFFERENT : EXIT_SUCCESS;
    }
    for (int i = 0; i < opened; i++) {
        analysis_trace_free(diff.traces[i]);
        free(diff.endings[i]);
        format_record_close(&diff.records[i]);
    }
    analysis_contrast_free(&diff.contrast);
    free(diff.difference.sends);
    return status;
}

TOOL_COMMAND(.name = "diff", .summary = "show where two runs part",
             .usage = "GOOD BAD [OPTIONS] [-- COMMAND...]",
             .description =
                 "Shows the causally first match that differs between two records, and then the\n"
                 "sends that changed. Poll counts and clocks come last. It replays a record that\n"
                 "has no trace, with COMMAND if one is given. Exits with 0 if the runs are the\n"
                 "same, 1 if they differ, and 2 if they cannot be compared.\n",
             .options = options, .min_operands = RUNS, .max_operands = RUNS,
             .trailing = TRAILING_OPTIONAL, .error_status = EXIT_TROUBLE, .run = run)
