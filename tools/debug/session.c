#include "tools/debug/session.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

enum { LONGEST_LIST = 512 };

/* Seconds. */
static const double LONG_START = 15, POINTLESS_RUN = 1, VERDICT_WAIT = 2;

RankSnapshot debug_session_snapshot(const Session *session, int rank)
{
    return control_board_snapshot(session->replay->source.board, rank);
}

BoardProcess debug_session_process(const Session *session, int rank)
{
    return control_board_process(session->replay->source.board, rank);
}

void debug_session_details(const Session *session, int rank, RankDetails *details)
{
    control_board_details(session->replay->source.board, rank, details);
}

void debug_session_finding(const Session *session, int rank, Finding *finding)
{
    control_search_read(session->replay->source.board, rank, finding);
}

void debug_session_set_stop(Session *session, int rank, BoardStop stop)
{
    control_board_set_stop(session->replay->source.board, rank, stop);
}

void debug_session_note_breakpoint(Session *session, int rank)
{
    control_board_note_breakpoint(session->replay->source.board, rank);
}

int debug_session_default_rank(const Record *record)
{
    RunSummary summary;
    tool_summary_skim(&summary, record);
    int rank = summary.first_failed >= 0 ? summary.first_failed
               : summary.cycle_length    ? summary.cycle[0]
                                         : 0;
    tool_summary_free(&summary);
    return rank;
}

static void choose_rank(Session *session)
{
    session->ranks = base_alloc(1, sizeof *session->ranks);
    session->rank_count = 1;
    session->ranks[0] = debug_session_default_rank(session->spec.record);
}

static size_t count_debugged(const Session *session)
{
    return session->question.action == SEARCH_NOTHING ? session->rank_count : 0;
}

static bool is_debugged(const Session *session, int rank)
{
    for (size_t i = 0; i < session->rank_count; i++)
        if (session->ranks[i] == rank)
            return true;
    return false;
}

void debug_session_add_rank(Session *session, int rank, bool alone)
{
    if (alone) {
        session->rank_count = 0;
        session->question.action = SEARCH_NOTHING;
    }
    if (is_debugged(session, rank))
        return;
    session->ranks = base_resize(session->ranks, session->rank_count + 1, sizeof rank);
    session->ranks[session->rank_count++] = rank;
}

/* The two variables together have one length in every replay, so that the stack does not move. */
static char *question_variable(const Session *session, size_t list_size)
{
    char *code = control_search_encode(&session->question, sizeof session->question);
    size_t size = strlen(code);
    size_t padding = LONGEST_LIST - list_size % LONGEST_LIST;
    code = base_resize(code, size + padding + 1, 1);
    memset(code + size, '-', padding);
    code[size + padding] = '\0';
    char *setting = base_variable_setting(VARIABLE_SEARCH, code);
    free(code);
    return setting;
}

static Replay *start_replay(Session *session)
{
    Text list;
    FILE *out = tool_text_open(&list);
    for (size_t i = 0; i < count_debugged(session); i++)
        fprintf(out, "%s%d", i ? "," : "", session->ranks[i]);
    char *variables[] = {base_variable_setting(VARIABLE_DEBUG, tool_text_close(&list)), NULL, NULL};
    variables[1] = question_variable(session, list.size);
    free(list.data);

    ReplaySpec spec = session->spec;
    spec.hold = true;
    spec.job.own_session = true;
    spec.job.variables = variables;
    spec.job.has_taps = true;
    spec.job.silent = session->question.action != SEARCH_NOTHING;
    if (session->question.action == SEARCH_LAND)
        debug_relay_open(&session->relay, &spec.job);
    else if (spec.job.silent)
        spec.files.outputs = NULL;

    /* The terminal's input is the debugger's. */
    if (strcmp(format_meta_get(&spec.record->job, "stdin", "terminal"), "terminal") == 0)
        spec.job.input = open("/dev/null", O_RDONLY | O_CLOEXEC);

    /* So that an address means the same after starting over. */
    personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
    Replay *replay = tool_replay_job_start(&spec);
    if (spec.job.input > 0)
        close(spec.job.input);
    free(variables[0]);
    free(variables[1]);
    return replay;
}

static bool all_wait(Session *session)
{
    for (size_t i = 0; i < count_debugged(session); i++)
        if (!debug_session_process(session, session->ranks[i]).stop_address)
            return false;
    return true;
}

bool debug_session_start(Session *session)
{
    if (session->rank_count == 0)
        choose_rank(session);
    session->told = session->has_interrupted = false;
    session->replay = start_replay(session);
    double began = tool_seconds();
    for (bool warned = false; session->replay && !all_wait(session);) {
        if (tool_replay_poll(session->replay) != VERDICT_NONE) {
            debug_session_tell(session);
            debug_session_end(session);
        } else if (!warned && tool_seconds() > began + LONG_START) {
            warned = true;
            base_remark("still waiting for the rank to start; Ctrl-C gives up");
        }
    }
    session->stuck_since = tool_seconds();
    return session->replay;
}

void debug_session_tell(Session *session)
{
    double end = tool_seconds() + VERDICT_WAIT;
    while (tool_replay_poll(session->replay) == VERDICT_NONE)
        if (tool_seconds() > end)
            return;
    if (!session->told)
        tool_verdict_print(&session->replay->verdict);
    session->told = true;
}

static int find_culprit(const Session *session)
{
    const Verdict *verdict = &session->replay->verdict;
    bool is_bad = verdict->kind == VERDICT_DIVERGED || verdict->kind == VERDICT_FAILED;
    int rank = is_bad ? verdict->rank : session->replay->plan.recorded->first_failed;
    return rank >= 0 && !is_debugged(session, rank) &&
                   debug_session_snapshot(session, rank).state >=
                       (is_bad ? BOARD_PARKED : BOARD_FAILED)
               ? rank
               : -1;
}

int debug_session_culprit(Session *session)
{
    int expected = session->replay->plan.recorded->first_failed;
    double end = tool_seconds() + VERDICT_WAIT;
    while (expected >= 0 && !is_debugged(session, expected) && find_culprit(session) < 0 &&
           tool_seconds() < end)
        tool_replay_poll(session->replay);
    return find_culprit(session);
}

/* Whether the debugger has let the rank run, though nothing more can come of it. */
static bool runs_in_vain(const RankSnapshot *now, const BoardProcess *process, ProcessState state,
                         VerdictKind verdict)
{
    bool runs = state == PROCESS_RUNNING || state == PROCESS_SLEEPING || state == PROCESS_IN_IO;
    if (!runs || !process->has_breakpoint)
        return false;
    if (now->state > BOARD_FINISHED)
        return !process->is_released;
    return verdict == VERDICT_DIVERGED || verdict == VERDICT_STALLED ||
           ((verdict == VERDICT_HUNG || verdict == VERDICT_CUT || verdict == VERDICT_FAILED) &&
            now->exhausted);
}

void debug_session_tend(Session *session)
{
    VerdictKind verdict = tool_replay_poll(session->replay);
    debug_relay_pump(&session->relay);
    if (count_debugged(session) && (verdict == VERDICT_DIVERGED || verdict == VERDICT_STALLED))
        debug_session_tell(session);
    BoardSource *source = &session->replay->source;
    int stuck = -1;
    size_t stuck_count = 0;
    for (size_t i = 0; i < count_debugged(session); i++) {
        int rank = session->ranks[i];
        RankSnapshot now = debug_session_snapshot(session, rank);
        BoardProcess process = debug_session_process(session, rank);

        /* Its death would make the launcher kill the other debugged ranks. */
        if (now.state == BOARD_FAILED && session->rank_count == 1 &&
            tool_board_source_is_traced(source, rank)) {
            tool_board_source_release(source, rank);
            process.is_released = true;
        }
        if (runs_in_vain(&now, &process, tool_board_source_state(source, rank), verdict)) {
            stuck = rank;
            stuck_count++;
        } else if (now.state == BOARD_FINISHED) {
            stuck_count++;
        }
    }
    if (stuck < 0 || stuck_count < session->rank_count) {
        session->stuck_since = tool_seconds();
    } else if (tool_seconds() > session->stuck_since + POINTLESS_RUN) {
        if (find_culprit(session) < 0)
            base_remark("the replay can go no further; 'mpirr restart' starts over");
        session->has_interrupted = true;
        tool_board_source_signal(source, stuck, SIGINT);
        session->stuck_since = tool_seconds();
    }
}

void debug_session_end(Session *session)
{
    if (session->replay)
        free(tool_replay_finish(session->replay).report);
    session->replay = NULL;
    debug_relay_close(&session->relay);
}
