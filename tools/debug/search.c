#include "tools/debug/search.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "tools/util/symbols.h"

static const char *const actions[] = {[SEARCH_NOTHING] = "",
                                      [SEARCH_LOCATE] = "locate",
                                      [SEARCH_WATCH] = "watch",
                                      [SEARCH_LAND] = "land",
                                      [SEARCH_MATCH] = "match"};

static const char *const write_kinds[] = {
    [WRITE_NONE] = "none",       [WRITE_ALLOCATED] = "allocated", [WRITE_LEFTOVER] = "leftover",
    [WRITE_STORE] = "store",     [WRITE_COPY] = "copy",           [WRITE_INPUT] = "input",
    [WRITE_MESSAGE] = "message", [WRITE_REDUCTION] = "reduction", [WRITE_MPI] = "mpi",
    [WRITE_UNSEEN] = "unseen"};

static const char *const states[] = {[FINDING_NONE] = "none",
                                     [FINDING_SO_FAR] = "so far",
                                     [FINDING_DONE] = "done",
                                     [FINDING_FAILED] = "failed"};

static const char *text_of(const json_t *fields, const char *key)
{
    const char *text = json_string_value(json_object_get(fields, key));
    return text ? text : "";
}

static uint64_t number_of(const json_t *fields, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(fields, key));
}

static bool flag_of(const json_t *fields, const char *key)
{
    return json_is_true(json_object_get(fields, key));
}

#define DECODE(fields, key, object)                                                                \
    control_search_decode(text_of(fields, key), &(object), sizeof(object))
#define ENCODE(object) tool_json_take(control_search_encode(&(object), sizeof(object)))

void debug_search_read_question(const json_t *fields, Question *question)
{
    memset(question, 0, sizeof *question);
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcmp(text_of(fields, "action"), actions[i]) == 0)
            question->action = (uint32_t)i;
    question->rank = (int32_t)number_of(fields, "rank");
    DECODE(fields, "moment", question->moment);
    if (json_object_get(fields, "line"))
        question->moment = (Moment){.kind = MOMENT_LINE,
                                    .peer = (int64_t)number_of(fields, "own"),
                                    .ordinal = number_of(fields, "line")};
    question->here.calls = number_of(fields, "calls");
    question->here.events = number_of(fields, "events");
    question->here.is_in_call = flag_of(fields, "is_in_call");
    question->here.is_at_end = flag_of(fields, "is_at_end");
    question->here.pc = number_of(fields, "pc");
    DECODE(fields, "registers", question->here.registers);
    DECODE(fields, "stack", question->here.stack);
    DECODE(fields, "cell", question->cell);
    size_t size = strlen(text_of(fields, "value")) / 2;
    if (size <= SEARCH_VALUE_SIZE &&
        control_search_decode(text_of(fields, "value"), question->value, size))
        question->size = (uint32_t)size;
    question->from = number_of(fields, "from");
    question->is_patient = flag_of(fields, "is_patient");
    snprintf(question->pattern, sizeof question->pattern, "%s", text_of(fields, "pattern"));
}

char *debug_search_check_pattern(const json_t *fields)
{
    regex_t compiled;
    int error = regcomp(&compiled, text_of(fields, "pattern"), REG_EXTENDED | REG_NOSUB);
    char why[SEARCH_TEXT_SIZE];
    if (error)
        regerror(error, &compiled, why, sizeof why);
    else
        regfree(&compiled);
    return error ? base_format("That is not an extended regular expression: %s.", why) : NULL;
}

void debug_search_describe_position(const Session *session, int rank, json_t *reply)
{
    RankSnapshot now = debug_session_snapshot(session, rank);
    Finding finding;
    debug_session_finding(session, rank, &finding);
    json_object_update_new(
        reply, json_pack("{sI sI sb sb sI sI sI sI}", "calls", (json_int_t)now.calls, "events",
                         (json_int_t)now.events, "is_in_call", now.threads_in_mpi > 0, "is_at_end",
                         now.state >= BOARD_FAILED, "names", (json_int_t)finding.names,
                         "names_size", (json_int_t)sizeof(MemoryNames), "allocation_size",
                         (json_int_t)sizeof(Allocation), "stack_size",
                         (json_int_t)sizeof(uint64_t[SEARCH_STACK_WORDS])));
}

void debug_search_describe_cell(const json_t *fields, json_t *reply)
{
    MemoryNames names = {0};
    Allocation newest;
    DECODE(fields, "names", names);
    Cell cell = control_search_cell(&names, DECODE(fields, "allocation", newest) ? &newest : NULL,
                                    number_of(fields, "address"));
    json_object_update_new(
        reply, json_pack("{so sb}", "cell", ENCODE(cell), "is_fixed", cell.kind == CELL_FIXED));
}

static json_t *describe_site(const Site *site)
{
    if (!*site->module.path)
        return json_string("an unknown place");
    return tool_json_take(
        tool_symbols_describe(site->module.path, site->module.build_id, site->address));
}

static json_t *describe_write(const Write *write)
{
    return json_pack("{ss si si sI sI so so so so so so si}", "kind",
                     write_kinds[write->kind % COUNT_OF(write_kinds)], "skip", (int)write->skip,
                     "size", (int)write->size, "call", (json_int_t)write->call, "from",
                     (json_int_t)write->from, "moment", ENCODE(write->moment), "function",
                     tool_json_text(write->function), "place", describe_site(&write->site),
                     "old_value", ENCODE(write->old_value), "source_cell",
                     ENCODE(write->source_cell), "source_moment", ENCODE(write->source_moment),
                     "sender", write->sender);
}

static json_t *describe_finding(int rank, const Finding *found)
{
    json_t *fields = json_pack(
        "{si ss sI so so si sI sI sb so}", "rank", rank, "state",
        states[found->state % COUNT_OF(states)], "call", (json_int_t)found->call, "function",
        tool_json_text(found->function), "place", describe_site(&found->site), "thread_id",
        found->thread_id, "pc", (json_int_t)found->pc, "line", (json_int_t)found->line,
        "is_buffered", found->is_buffered, "text", tool_json_text(found->text));
    json_object_update_new(
        fields,
        json_pack("{sb so sI si so sI si sb sb sb so}", "is_exposed", found->is_exposed, "cell",
                  ENCODE(found->cell), "address", (json_int_t)found->address, "size",
                  (int)found->size, "value", ENCODE(found->value), "watched",
                  (json_int_t)found->watched, "candidates", (int)found->candidates, "has_given_up",
                  found->has_given_up, "is_pending", found->is_pending, "is_threaded",
                  found->is_threaded, "write", describe_write(&found->write)));
    return fields;
}

/* The verdict is read first, so that no finding can come between the two. */
void debug_search_describe_findings(Session *session, json_t *reply)
{
    VerdictKind verdict = session->replay->verdict.kind;
    json_t *findings = json_array();
    uint64_t hits = 0;
    uint64_t total = 0;
    for (int rank = 0; rank < session->spec.record->size; rank++) {
        Finding finding;
        debug_session_finding(session, rank, &finding);
        hits += finding.hits;
        total += session->replay->plan.recorded->ranks[rank].calls;
        if (finding.state != FINDING_NONE)
            json_array_append_new(findings, describe_finding(rank, &finding));
    }
    int asked = session->question.rank;
    RankSnapshot now = debug_session_snapshot(session, asked < 0 ? 0 : asked);
    bool is_computing = asked >= 0 && now.state < BOARD_FINISHED && !now.threads_in_mpi;
    json_object_update_new(reply, json_pack("{so sb sb sb sI sI sI}", "findings", findings,
                                            "is_computing", is_computing, "is_over",
                                            verdict != VERDICT_NONE, "is_faithful",
                                            tool_verdict_is_faithful(&session->replay->verdict),
                                            "calls", (json_int_t)tool_replay_calls(session->replay),
                                            "total", (json_int_t)total, "hits", (json_int_t)hits));
}
