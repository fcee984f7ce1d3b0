/* The replayer: makes a rank of a new run take the outcomes that its record holds.
 *
 * The whole job runs again, with real messages. Each call is held against the record's next event,
 * the head: if they agree, the handlers in mpi/ force the recorded outcome, and if not, the rank
 * has diverged and stops. This module keeps the head, and the number of polls that fail before it.
 *
 * The head is never bookkeeping, except an EVENT_POLLS whose polls are left. With threads, the head
 * belongs to one of them, whose turn it is. An event is used up only once its operation is done,
 * because that is when the turn may pass to another.
 */
#ifndef LIBREPLAY_LOG_H
#define LIBREPLAY_LOG_H

#include "libreplay/observer.h"
#include "libreplay/state.h"
#include "libshim/core/digest.h"

/* Takes the rank's slot on the board, the first time. */
BoardSlot *replay_log_slot(int rank);

/* Opens the rank's record and its slot on the board, and points shim.status at that. Ends the
 * process if the record cannot serve this job. */
void replay_log_open(int rank, int size);

/* Moves to the first event. */
void replay_log_begin(void);

void replay_log_skip_bookkeeping(void);

/* The head is done with. */
HOT void replay_log_consume(void)
{
    Cursor *cursor = replayer.cursor;
    replayer.slot->events = cursor->count;
    if (UNLIKELY(replayer.observers))
        replay_observers_event(replayer.head, cursor->count - 1);
    const Event *head = replayer.head = format_cursor_next(cursor);
    if (UNLIKELY(!head || head->kind >= EVENT_MATCH || head->flags & FLAG_POLLED))
        replay_log_skip_bookkeeping();
}

static inline bool replay_log_is_my_turn(void)
{
    return LIKELY(!shim.threaded) || replayer.thread == shim_thread.name;
}

/* Whether the record has neither an event nor a failed poll left for this thread. */
static inline bool replay_log_is_over(void)
{
    return !replayer.head && (!replayer.polls_left || !replay_log_is_my_turn());
}

/* What this thread was doing when the record ended. */
const Activity *replay_log_last_activity(void);

/* Whether the recorded thread never came out of the call that this one is making. A replay also
 * makes the call after a rank's last, only to stop in it. */
bool replay_log_ended_in(CallId call);

/* Whether the recorded rank was stopped from outside, rather than finishing or failing. */
static inline bool replay_log_was_killed(void)
{
    return format_ending_is_kill(replayer.file.status.ending.kind);
}

/* Whether the board shows every rank to be in or past MPI_Finalize, or held. */
bool replay_log_all_are_finishing(void);

/* Whether every other rank is in MPI or held, and none has got on since the look that left
 * *progress, which starts as 0. False without a board. */
bool replay_log_others_are_stuck(uint64_t *progress);

/* Notes a CAVEAT_ on the board. Returns whether it is new, and so needs a remark. */
bool replay_log_caveat(uint32_t caveat);

/* The same, but on a board it is new to the job's first rank alone, which speaks for all. */
bool replay_log_caveat_for_all(uint32_t caveat);

#endif
