/* Says what each of a culprit's choices did in both runs, with source lines. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libformat/describe.h"
#include "libformat/sync.h"
#include "tools/hunt/culprit.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

enum { SHOWN_SUSPECTS = 10 };

/* What is not known, or does not apply, is NULL or negative. */
typedef struct {
    const Choice *choice;
    const int32_t *indices;
    const char *place, *sent_at;
    int sender, tag;
} Account;

static void add_trace(Account *account, const Trace *trace, int rank, uint32_t event)
{
    const TraceRank *own = &trace->ranks[rank];
    for (uint32_t call = 0;
         call < own->call_count && analysis_call_position(trace, rank, call) <= event; call++)
        account->place = analysis_call_place(trace, rank, call)->label;
    for (uint32_t i = own->receives.first; i < own->receives.end; i++) {
        TraceReceive receive = analysis_receive(trace, i);
        if (receive.position != event || receive.message == TRACE_NONE)
            continue;
        TraceMessage message = analysis_message(trace, receive.message);
        account->sender = message.sender;
        account->tag = message.tag;
        account->sent_at = analysis_call_place(trace, message.sender, message.send_call)->label;
    }
}

static Account account_of(Trial *trial, Suspect suspect)
{
    const RankSchedule *rank = &trial->schedule->ranks[suspect.rank];
    Account account = {.sender = -1, .tag = -1};
    if (suspect.position >= rank->choice_count)
        return account;
    const ScheduleChoice *own = &rank->choices[suspect.position];
    account.choice = &own->choice;
    account.indices = own->choice.count ? &rank->indices[own->choice.first] : NULL;
    const Trace *trace = hunt_trial_trace(trial);
    if (trace)
        add_trace(&account, trace, suspect.rank, own->event);
    return account;
}

static void print_outcome(FILE *out, const Account *account)
{
    const Choice *choice = account->choice;
    if (account->sent_at) {
        fprintf(out, " matches rank %d's message with tag %d, sent at ", account->sender,
                account->tag);
        tool_text_print(out, account->sent_at);
    } else if (choice->source >= 0) {
        fprintf(out, " matches a message from rank %d of its communicator", choice->source);
    } else if (choice->source == CHOICE_CANCELLED) {
        fputs(" is cancelled", out);
    } else if (account->indices) {
        fprintf(out, " completes request%s", tool_plural(choice->count));
        for (uint32_t i = 0; i < choice->count; i++)
            fprintf(out, "%s %d", i ? "," : "", account->indices[i]);
    } else {
        fputs(hunt_choice_polls(choice) ? " succeeds first" : " comes first", out);
    }
}

static void print_account(FILE *out, const char *run, Account account)
{
    fprintf(out, "\n    %s  ", run);
    if (!account.choice) {
        fputs("has no such call", out);
        return;
    }
    fputs(format_call_name(account.choice->call), out);
    if (account.place) {
        fputs(" at ", out);
        tool_text_print(out, account.place);
    }
    print_outcome(out, &account);
}

typedef struct {
    const char *name, *deed;
} OrderWords;

static OrderWords words_of(unsigned kind)
{
    switch (kind) {
    case HOLD_STORE:
        return (OrderWords){"store", "stored"};
    case HOLD_UPDATE:
        return (OrderWords){"update", "updated a variable"};
    case SYNC_SEMAPHORE:
        return (OrderWords){"semaphore", "took the semaphore"};
    case SYNC_POST:
        return (OrderWords){"post", "posted the semaphore"};
    case SYNC_SIGNAL:
        return (OrderWords){"signal", "signalled the condition"};
    case SYNC_ONCE:
        return (OrderWords){"once", "came to the one-time initialisation"};
    case SYNC_GIL:
        return (OrderWords){"interpreter", "took Python's interpreter lock"};
    case SYNC_CRITICAL:
        return (OrderWords){"critical", "entered the critical section"};
    case SYNC_CHUNK:
        return (OrderWords){"chunk", "drew a chunk"};
    case SYNC_SINGLE:
        return (OrderWords){"single", "came to the single region"};
    case SYNC_TASK_START:
        return (OrderWords){"task", "started the task"};
    default:
        return (OrderWords){"lock", "took the lock"};
    }
}

/* "halo.c:88", or as much as is known, for the caller to free; or NULL. */
static char *line_of(const NotedPlace *noted)
{
    const Module *module = &noted->module;
    if (!*module->path)
        return NULL;
    Place place = tool_symbols_caller(module->path, module->build_id, noted->address);
    return place.file ? base_format("%s:%d", basename(place.file), place.line)
                      : tool_symbols_describe(module->path, module->build_id, noted->address);
}

static void print_deed(FILE *out, const char *deed, const NotedPlace *place)
{
    char *line = line_of(place);
    fprintf(out, " %s%s", deed, line ? " at " : "");
    tool_text_print(out, line ? line : "");
    free(line);
}

static void print_thread(FILE *out, uint64_t thread)
{
    fputs("thread ", out);
    tool_text_put(out, format_describe_thread(thread));
}

static void print_order(FILE *out, const ThreadNote *note)
{
    const Hold *hold = &note->hold;
    fputs("\n    ", out);
    print_thread(out, hold->thread);
    fputs(hold->kind == HOLD_UPDATE ? " was slow as it" : " was slow before it", out);
    print_deed(out, words_of(hold->kind).deed, &note->place);
    fputs(", and so late with all that followed", out);
    if (note->kind != NOTE_OVERTAKING)
        return;
    fputs("\n    first of all, ", out);
    if (hold->kind == HOLD_UPDATE) {
        print_thread(out, note->other);
        print_deed(out, "stored to a variable", &note->other_place);
        fputs(" after ", out);
        print_thread(out, hold->thread);
        print_deed(out, "had loaded it, and before that stored to it", &note->place);
    } else {
        print_thread(out, note->other);
        print_deed(out, words_of(note->other_kind).deed, &note->other_place);
        fputs(" before ", out);
        print_thread(out, hold->thread);
        print_deed(out, note->other_kind == hold->kind ? "did" : words_of(hold->kind).deed,
                   &note->place);
    }
}

static json_t *side_json(uint64_t thread, unsigned kind, const NotedPlace *place)
{
    char *name = format_describe_thread(thread);
    char *line = line_of(place);
    json_t *side = json_pack("{ss ss so}", "thread", name, "action", words_of(kind).name, "place",
                             tool_json_text(line));
    free(line);
    free(name);
    return side;
}

static json_t *order_json(const ThreadNote *note)
{
    return json_pack("{si so so}", "rank", note->hold.rank, "held",
                     side_json(note->hold.thread, note->hold.kind, &note->place), "overtaking",
                     note->kind == NOTE_OVERTAKING
                         ? side_json(note->other, note->other_kind, &note->other_place)
                         : json_null());
}

void hunt_culprit_print(const Culprit *culprit, Trial *failing, Trial *passing)
{
    if (culprit->is_cut_short)
        base_remark("the search for the cause was cut short");
    if (culprit->kind == CULPRIT_NONE) {
        if (!culprit->is_cut_short)
            base_remark("the hunt found no match, completion or order of threads that tells this "
                        "run from a\n  passing one; "
                        "'mpirr diff' compares the rest, such as persistent receives");
        return;
    }
    Text text;
    FILE *out = tool_text_open(&text);
    if (culprit->kind == CULPRIT_SUSPECTED)
        fputs(
            "the cause could not be narrowed down; the ranks first differ from a passing run here:",
            out);
    else if (culprit->kind == CULPRIT_DOUBTFUL && culprit->is_cut_short)
        fputs("the failure followed this, which may have been chance:", out);
    else if (culprit->kind == CULPRIT_DOUBTFUL)
        fputs("the failure followed this, but was not seen to come and go with it; the cause may "
              "lie elsewhere:",
              out);
    else if (culprit->count == 1)
        fputs("this one difference turns a passing run into the failure:", out);
    else
        fprintf(out, "these %zu differences turn a passing run into the failure%s:", culprit->count,
                culprit->kind == CULPRIT_MINIMAL ? ", and each is needed" : "; fewer may do");
    for (size_t i = 0; i < MIN(culprit->count, SHOWN_SUSPECTS); i++) {
        fprintf(out, "\n  rank %d", culprit->suspects[i].rank);
        if (culprit->orders) {
            print_order(out, &culprit->orders[i]);
            continue;
        }
        print_account(out, "failing", account_of(failing, culprit->suspects[i]));
        print_account(out, "passing", account_of(passing, culprit->suspects[i]));
    }
    if (culprit->count > SHOWN_SUSPECTS)
        fprintf(out, "\n  and %zu more", culprit->count - SHOWN_SUSPECTS);
    base_remark("%s", tool_text_close(&text));
    free(text.data);
}

static json_t *account_json(Account account)
{
    if (!account.choice)
        return json_null();
    json_t *indices = account.indices ? json_array() : json_null();
    for (uint32_t i = 0; account.indices && i < account.choice->count; i++)
        json_array_append_new(indices, json_integer(account.indices[i]));
    return json_pack("{ss so so so so sb so}", "call", format_call_name(account.choice->call),
                     "place", tool_json_text(account.place), "sender",
                     tool_json_known(account.sender), "tag", tool_json_known(account.tag),
                     "sent_at", tool_json_text(account.sent_at), "cancelled",
                     account.choice->source == CHOICE_CANCELLED, "indices", indices);
}

json_t *hunt_culprit_json(const Culprit *culprit, Trial *failing, Trial *passing)
{
    static const char *const names[] = {NULL, "suspected", "suspected", "sufficient", "minimal"};
    if (culprit->kind == CULPRIT_NONE)
        return json_null();
    json_t *differences = json_array();
    for (size_t i = 0; i < MIN(culprit->count, SHOWN_SUSPECTS); i++) {
        Suspect suspect = culprit->suspects[i];
        json_array_append_new(differences,
                              culprit->orders
                                  ? order_json(&culprit->orders[i])
                                  : json_pack("{si so so}", "rank", suspect.rank, "failing",
                                              account_json(account_of(failing, suspect)), "passing",
                                              account_json(account_of(passing, suspect))));
    }
    return json_pack("{ss sI so}", "certainty", names[culprit->kind], "count",
                     (json_int_t)culprit->count, "differences", differences);
}
