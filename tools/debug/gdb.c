#include "tools/debug/gdb.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/debug/position.h"
#include "tools/debug/search.h"
#include "tools/launch/installation.h"
#include "tools/util/debuginfod.h"
#include "tools/util/json.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"
#include "tools/util/unpack.h"

enum { REQUEST_SIZE = 8192, IDLE_MILLISECONDS = 50 };

/* Seconds. */
static const double SETTLING = 0.3, LONGEST_SETTLING = 2;

typedef struct {
    Session *session;
    json_t *fields;
    int rank;
    RankSnapshot now;
    FILE *out; /* for what gdb is to print */
    json_t *reply;
} Request;

static long long number(const Request *request, const char *key)
{
    const json_t *value = json_object_get(request->fields, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static void refuse(Request *request, char *why)
{
    json_object_set_new(request->reply, "error", tool_json_take(why));
}

/* Ctrl-C is for gdb. Starting a job makes it mpirr's again. */
static void leave_terminal_to_gdb(void)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
}

/* What gdb needs to attach. */
static json_t *describe_rank(Session *session, int rank)
{
    BoardProcess process = debug_session_process(session, rank);
    bool is_remote = process.relay.is_relayed;
    return json_pack("{si si sb sI sb}", "rank", rank, "pid",
                     is_remote ? process.own_pid : process.pid, "is_remote", is_remote, "address",
                     (json_int_t)process.stop_address, "has_finished",
                     debug_session_snapshot(session, rank).state == BOARD_FINISHED);
}

static void answer_attach(Request *request)
{
    Session *session = request->session;
    json_t *ranks = json_array();
    for (size_t i = 0; i < session->rank_count; i++) {
        debug_session_note_breakpoint(session, session->ranks[i]);
        json_array_append_new(ranks, describe_rank(session, session->ranks[i]));
    }
    json_object_set_new(request->reply, "ranks", ranks);
    json_object_set_new(request->reply, "size", json_integer(session->spec.record->size));
    tool_text_put(request->out, tool_summary_headline(session->replay->plan.recorded));
}

static void answer_process(Request *request)
{
    json_object_set_new(request->reply, "process", describe_rank(request->session, request->rank));
}

static void answer_tunnel(Request *request)
{
    const BoardSource *source = &request->session->replay->source;
    char *path = tool_replay_hosts_debug(source->hosts, source->first_slot + request->rank);
    if (path)
        json_object_set_new(request->reply, "socket", tool_json_take(path));
    else
        refuse(request, base_format("Rank %d cannot be reached.", request->rank));
}

static void answer_freeze(Request *request)
{
    tool_board_source_signal(&request->session->replay->source, request->rank, SIGSTOP);
}

static void answer_add(Request *request)
{
    debug_session_add_rank(request->session, request->rank,
                           json_is_true(json_object_get(request->fields, "alone")));
    debug_session_note_breakpoint(request->session, request->rank);
}

/* The ranks that are not debugged run until they need one that is. */
static void answer_survey(Request *request)
{
    Session *session = request->session;
    double end = tool_seconds() + LONGEST_SETTLING;
    for (double still = tool_seconds(); tool_seconds() < MIN(still + SETTLING, end);) {
        uint64_t calls = tool_replay_calls(session->replay);
        tool_replay_poll(session->replay);
        still = calls == tool_replay_calls(session->replay) ? still : tool_seconds();
    }
    json_t *ranks = json_array();
    for (int rank = 0; rank < session->spec.record->size; rank++)
        json_array_append_new(ranks, describe_rank(session, rank));
    json_object_set_new(request->reply, "ranks", ranks);
}

static void answer_culprit(Request *request)
{
    Session *session = request->session;
    bool is_stuck =
        session->has_interrupted || json_is_true(json_object_get(request->fields, "is_parked"));
    session->has_interrupted = false;
    json_object_set_new(request->reply, "is_stuck", json_boolean(is_stuck));
    json_object_set_new(request->reply, "culprit",
                        json_integer(is_stuck ? debug_session_culprit(session) : -1));
}

static void answer_sender(Request *request)
{
    Moment send;
    int sender = debug_position_find_sender(request->out, request->session->spec.record,
                                            request->rank, &request->now, &send);
    if (sender < 0) {
        refuse(request, base_format("Rank %d has received no message yet.", request->rank));
        return;
    }
    json_object_set_new(request->reply, "sender", json_integer(sender));
    json_object_set_new(request->reply, "moment",
                        tool_json_take(control_search_encode(&send, sizeof send)));
}

static void answer_position(Request *request)
{
    debug_search_describe_position(request->session, request->rank, request->reply);
}

static void answer_cell(Request *request)
{
    debug_search_describe_cell(request->fields, request->reply);
}

static void answer_check(Request *request)
{
    char *problem = debug_search_check_pattern(request->fields);
    if (problem)
        refuse(request, problem);
}

static void answer_findings(Request *request)
{
    debug_search_describe_findings(request->session, request->reply);
}

static void answer_resumed(Request *request)
{
    debug_relay_pump(&request->session->relay);
    request->session->relay.is_shown = true;
}

static void answer_where(Request *request)
{
    debug_position_print(request->out, request->session->spec.record, request->rank, &request->now);
}

static void answer_receives(Request *request)
{
    debug_position_print_receives(request->out, request->session->spec.record, request->rank,
                                  &request->now, (size_t)number(request, "count"));
}

/* Clears both stops instead, if the rank is already past this one. */
static void set_stop(Request *request, BoardStop stop, bool passed)
{
    json_object_set_new(request->reply, "passed", json_boolean(passed));
    debug_session_set_stop(request->session, request->rank, passed ? (BoardStop){0} : stop);
}

static void answer_call(Request *request)
{
    long long call = number(request, "call");
    uint64_t calls = request->session->replay->plan.recorded->ranks[request->rank].calls;
    if (call < 1 || (calls && (uint64_t)call > calls))
        refuse(request, base_format("Rank %d made calls 1 to %llu.", request->rank,
                                    (unsigned long long)calls));
    else
        set_stop(request, (BoardStop){.call = (uint64_t)call},
                 (uint64_t)call <= request->now.calls);
}

static void answer_receive(Request *request)
{
    MessageName name = {number(request, "source"), number(request, "message_id"),
                        number(request, "tag"),
                        json_string_value(json_object_get(request->fields, "comm"))};
    uint64_t events = debug_position_find(request->session->spec.record, request->rank, &name,
                                          request->now.events);
    if (events)
        set_stop(request, (BoardStop){.events = events}, events <= request->now.events);
    else
        refuse(request, base_format("Rank %d received no such message.", request->rank));
}

static void answer_stopped(Request *request)
{
    StopReason reason = debug_session_process(request->session, request->rank).stop_reason;
    const RunSummary *summary = request->session->replay->plan.recorded;
    unsigned long long call = request->now.calls;
    json_object_set_new(request->reply, "is_parked", json_boolean(reason == STOP_PARKED));

    /* A rank that has crashed made no stop of its own. */
    if (request->now.state == BOARD_FAILED)
        reason = STOP_FAILED;
    if (reason == STOP_REQUESTED) {
        answer_where(request);
    } else if (reason == STOP_DIVERGED) {
        debug_session_tell(request->session);
    } else if (reason == STOP_FAILED) {
        RankDetails details;
        debug_session_details(request->session, request->rank, &details);
        fprintf(request->out, "Rank %d ", request->rank);
        tool_text_put(request->out, tool_summary_ending(&details.status));
        fputs(".\n", request->out);
    } else if (summary->outcome == OUTCOME_HUNG) {
        fprintf(request->out, "Rank %d hung here, in call %llu.\n", request->rank, call);
        tool_summary_print_ranks(request->out, summary);
    } else {
        fprintf(request->out, "The record of rank %d ends here, in call %llu.\n", request->rank,
                call);
    }
}

static const struct {
    const char *name;
    void (*answer)(Request *);
} answers[] = {
    {"add", answer_add},           {"attach", answer_attach},     {"call", answer_call},
    {"cell", answer_cell},         {"check", answer_check},       {"culprit", answer_culprit},
    {"findings", answer_findings}, {"position", answer_position}, {"process", answer_process},
    {"receive", answer_receive},   {"receives", answer_receives}, {"resumed", answer_resumed},
    {"sender", answer_sender},     {"stopped", answer_stopped},   {"survey", answer_survey},
    {"where", answer_where},       {"tunnel", answer_tunnel},     {"freeze", answer_freeze},
};

/* A Ctrl-C that comes while the job starts is gdb's too, and must not end the session. */
static void start_over(Session *session, const json_t *question)
{
    debug_session_end(session);
    debug_search_read_question(question, &session->question);
    sigset_t interrupt;
    sigemptyset(&interrupt);
    if (question)
        sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    debug_session_start(session);
    leave_terminal_to_gdb();
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

static void answer(Request *request)
{
    Session *session = request->session;
    const char *name = json_string_value(json_object_get(request->fields, "ask"));
    if (name && strcmp(name, "restart") == 0)
        start_over(session, json_object_get(request->fields, "search"));
    long long rank = number(request, "rank");
    if (!name || !session->replay || rank < 0 || rank >= session->spec.record->size) {
        refuse(request, base_format("There is no replay; 'mpirr restart' starts one."));
        return;
    }
    request->rank = (int)rank;
    tool_replay_hosts_flush(session->replay->source.hosts);
    request->now = debug_session_snapshot(session, request->rank);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (strcmp(name, answers[i].name) == 0)
            answers[i].answer(request);
    tool_replay_hosts_flush(session->replay->source.hosts);
}

/* False once gdb has closed its end. */
static bool serve(Session *session, int line)
{
    char buffer[REQUEST_SIZE];
    ssize_t size = recv(line, buffer, sizeof buffer, MSG_PEEK);

    /* After a Ctrl-C, the next request may have come before this one was read. */
    const char *end = size > 0 ? memchr(buffer, '\n', (size_t)size) : NULL;
    if (size > 0)
        size = recv(line, buffer, (size_t)(end ? end + 1 - buffer : size), 0);
    if (size <= 0)
        return size < 0 && errno == EINTR;
    Text text;
    Request request = {.session = session,
                       .fields = json_loadb(buffer, (size_t)size, 0, NULL),
                       .out = tool_text_open(&text),
                       .reply = json_object()};
    json_object_set_new(request.reply, "serial", json_integer(number(&request, "serial")));
    answer(&request);
    json_object_set_new(request.reply, "text", tool_json_take(tool_text_close(&text)));

    /* gdb finds it by the serial at the start of a line, even after part of an earlier one. */
    base_write_all(line, "\n", 1);
    json_dumpfd(request.reply, line, JSON_COMPACT);
    base_write_all(line, "\n", 1);
    json_decref(request.fields);
    json_decref(request.reply);
    return true;
}

void debug_gdb_add_pack_settings(Words *words)
{
    const char *software = tool_pack_software();
    if (!software)
        return;
    tool_words_add(words, base_format("-iex"));
    tool_words_add(words,
                   base_format("set debug-file-directory %s/debug:/usr/lib/debug", software));
    tool_words_add(words, base_format("-iex"));
    tool_words_add(words, base_format("set solib-search-path %s/lib", software));
}

static _Noreturn void become_gdb(const char *gdb, char *script, int line, char *const *arguments)
{
    Words words = {0};
    tool_words_extend(&words, (char *[]){(char *)gdb, "-q", "-x", script, "-ex", NULL});
    tool_words_add(&words, base_format("python begin(%d)", dup(line)));
    debug_gdb_add_pack_settings(&words);
    tool_words_extend(&words, arguments);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    tool_debuginfod_hide();
    execvp(gdb, words.items);
    base_fatal("cannot run %s: %s", gdb, strerror(errno));
}

int debug_gdb_run(Session *session, const char *gdb, char *const *arguments)
{
    char *script = tool_installation_find("mpirr.py", "tools/debug/mpirr.py");
    int ends[2];
    if (!script)
        return EXIT_MPIRR;
    leave_terminal_to_gdb();
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        base_fatal("cannot run %s: %s", gdb, strerror(errno));
    if (pid == 0)
        become_gdb(gdb, script, ends[1], arguments);
    close(ends[1]);
    free(script);

    int status;
    struct pollfd waits[1 + RELAY_STREAMS] = {{ends[0], POLLIN, 0}};
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (tool_job_interruption())
            kill(pid, SIGTERM);
        if (session->replay)
            debug_session_tend(session);
        debug_relay_list(&session->relay, waits + 1);
        if (poll(waits, COUNT_OF(waits), IDLE_MILLISECONDS) > 0 && waits->revents &&
            !serve(session, waits->fd))
            waits->fd = -1;
    }
    close(ends[0]);
    return WIFSIGNALED(status) ? SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
