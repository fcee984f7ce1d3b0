/* A replay that is held for debugging, with some of its ranks waiting for the debugger.
 *
 * No rank's death ends the job while the session lasts, so the debugger may take any time.
 */
#ifndef TOOLS_DEBUG_SESSION_H
#define TOOLS_DEBUG_SESSION_H

#include "libcontrol/search.h"
#include "tools/debug/relay.h"
#include "tools/supervise/replay_job.h"

typedef struct {
    ReplaySpec spec;
    int *ranks; /* those being debugged */
    size_t rank_count;
    Question question;    /* while it has an action, no rank waits at its start or is debugged */
    bool has_interrupted; /* a debugged rank, which could go no further */
    Replay *replay;       /* NULL if it could not be started */
    Relay relay;          /* open if the replay ran to a search's answer */
    bool told;            /* the verdict has been printed */
    double stuck_since;   /* the last time that the debugged ranks were not all stuck */
} Session;

/* The rank that failed first, or else one in a deadlock's cycle, or else 0. */
int debug_session_default_rank(const Record *record);

/* Starts the replay, and returns once every debugged rank waits. With no ranks given, it chooses
 * the one that failed first. False, after a remark, on an error. */
bool debug_session_start(Session *session);

/* Supervises for a moment. Prints a verdict that is bad news, and interrupts a debugged rank that
 * would otherwise wait for ever. */
void debug_session_tend(Session *session);

/* Prints the verdict once, waiting a little for it if need be. */
void debug_session_tell(Session *session);

/* A rank that is not being debugged and has failed or left the record, or -1. If the record has
 * such a rank, this waits a little for it. */
int debug_session_culprit(Session *session);

/* Debugs this rank too, or if `alone`, in place of the others. */
void debug_session_add_rank(Session *session, int rank, bool alone);

void debug_session_end(Session *session);

/* The functions of libcontrol/board.h, on the board of a session that has a replay. */
RankSnapshot debug_session_snapshot(const Session *session, int rank);
BoardProcess debug_session_process(const Session *session, int rank);
void debug_session_details(const Session *session, int rank, RankDetails *details);
void debug_session_finding(const Session *session, int rank, Finding *finding);
void debug_session_set_stop(Session *session, int rank, BoardStop stop);
void debug_session_note_breakpoint(Session *session, int rank);

#endif
