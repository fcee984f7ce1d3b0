#include "tools/debug/session.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#include "tools/util/process.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

/* Seconds. */
static const double LONG_START = 15, POINTLESS_RUN = 1, VERDICT_WAIT = 2;

static void choose_rank(Session *session)
{
    RunSummary summary;
    tool_summary_skim(&summary, session->spec.record);
    session->ranks = base_alloc(1, sizeof *session->ranks);
    session->rank_count = 1;
    if (summary.first_failed >= 0)
        session->ranks[0] = summary.first_failed;
    else if (summary.cycle_length)
        session->ranks[0] = summary.cycle[0];
    tool_summary_free(&summary);
}

static Replay *start_replay(const Session *session)
{
    Text list;
    FILE *out = tool_text_open(&list);
    for (size_t i = 0; i < session->rank_count; i++)
        fprintf(out, "%s%d", i ? "," : "MPIRR_DEBUG=", session->ranks[i]);
    char *variables[] = {tool_text_close(&list), NULL};

    ReplaySpec spec = session->spec;
    spec.hold = true;
    spec.job.own_session = true;
    spec.job.variables = variables;

    /* The terminal's input is the debugger's. */
    if (strcmp(format_meta_get(&spec.record->job, "stdin", "terminal"), "terminal") == 0)
        spec.job.input = open("/dev/null", O_RDONLY | O_CLOEXEC);

    /* So that an address means the same after starting over. */
    personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
    Replay *replay = tool_replay_start(&spec);
    if (spec.job.input > 0)
        close(spec.job.input);
    free(variables[0]);
    return replay;
}

static bool all_wait(Session *session)
{
    for (size_t i = 0; i < session->rank_count; i++)
        if (!tool_replay_board(session->replay)[session->ranks[i]].stop_address)
            return false;
    return true;
}

bool debug_session_start(Session *session)
{
    if (session->rank_count == 0)
        choose_rank(session);
    session->told = false;
    session->replay = start_replay(session);
    double began = tool_seconds();
    for (bool warned = false; session->replay && !all_wait(session);) {
        if (tool_replay_poll(session->replay) != VERDICT_NONE) {
            debug_session_tell(session);
            debug_session_end(session);
        } else if (!warned && tool_seconds() > began + LONG_START) {
            warned = true;
            base_remark("still waiting for the rank to start on this host; Ctrl-C gives up");
        }
    }
    session->calm_since = tool_seconds();
    return session->replay;
}

void debug_session_tell(Session *session)
{
    double end = tool_seconds() + VERDICT_WAIT;
    while (tool_replay_poll(session->replay) == VERDICT_NONE)
        if (tool_seconds() > end)
            return;
    if (!session->told)
        tool_verdict_print(tool_replay_verdict(session->replay));
    session->told = true;
}

/* Whether the debugger has let the rank run, though nothing more can come of it. */
static bool runs_in_vain(const BoardSlot *slot, VerdictKind verdict)
{
    char state = tool_process_state(slot->pid);
    if (!state || !strchr("RSD", state) || !slot->has_breakpoint)
        return false;
    if (slot->state > BOARD_FINISHED)
        return !slot->release;
    return verdict == VERDICT_DIVERGED || verdict == VERDICT_STALLED ||
           ((verdict == VERDICT_HUNG || verdict == VERDICT_CUT) && slot->exhausted);
}

void debug_session_tend(Session *session)
{
    VerdictKind verdict = tool_replay_poll(session->replay);
    if (verdict == VERDICT_DIVERGED || verdict == VERDICT_STALLED)
        debug_session_tell(session);
    BoardSlot *stuck = NULL;
    size_t stuck_count = 0;
    for (size_t i = 0; i < session->rank_count; i++) {
        BoardSlot *slot = &tool_replay_board(session->replay)[session->ranks[i]];

        /* Its death would make the launcher kill the other debugged ranks. */
        if (slot->state == BOARD_FAILED && session->rank_count == 1 && base_is_traced(slot->pid))
            slot->release = true;
        if (runs_in_vain(slot, verdict)) {
            stuck = slot;
            stuck_count++;
        } else if (slot->state == BOARD_FINISHED) {
            stuck_count++;
        }
    }
    if (!stuck || stuck_count < session->rank_count) {
        session->calm_since = tool_seconds();
    } else if (tool_seconds() > session->calm_since + POINTLESS_RUN) {
        base_remark("the replay can go no further; 'mpirr restart' starts over");
        kill(stuck->pid, SIGINT);
        session->calm_since = tool_seconds();
    }
}

void debug_session_end(Session *session)
{
    if (session->replay)
        free(tool_replay_finish(session->replay).report);
    session->replay = NULL;
}
