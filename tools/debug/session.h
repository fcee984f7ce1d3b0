/* A replay that is held for debugging, with some of its ranks waiting for the debugger.
 *
 * No rank's death ends the job while the session lasts, so the debugger may take any time.
 */
#ifndef TOOLS_DEBUG_SESSION_H
#define TOOLS_DEBUG_SESSION_H

#include "tools/supervise/replay_job.h"

typedef struct {
    ReplaySpec spec;
    int *ranks; /* those being debugged */
    size_t rank_count;
    Replay *replay;     /* NULL if it could not be started */
    bool told;          /* the verdict has been printed */
    double stuck_since; /* the last time that the debugged ranks were not all stuck */
} Session;

/* Starts the replay, and returns once every debugged rank waits. With no ranks given, it chooses
 * the one that failed first. False, after a remark, on an error. */
bool debug_session_start(Session *session);

/* Supervises for a moment. Prints a verdict that is bad news, and interrupts a debugged rank that
 * would otherwise wait for ever. */
void debug_session_tend(Session *session);

/* Prints the verdict once, waiting a little for it if need be. */
void debug_session_tell(Session *session);

void debug_session_end(Session *session);

/* The functions of libcontrol/board.h, on the board of a session that has a replay. */
RankSnapshot debug_session_snapshot(const Session *session, int rank);
BoardProcess debug_session_process(const Session *session, int rank);
void debug_session_details(const Session *session, int rank, RankDetails *details);
void debug_session_set_stop(Session *session, int rank, BoardStop stop);
void debug_session_note_breakpoint(Session *session, int rank);

#endif
