/* Makes threads take their steps (libshim/os/sync.h) in the recorded order.
 *
 * A thread that has used up its steps stays where it is, unless the record has its end. If a thread
 * does something else than the record says, or the rank is stuck, that is a departure: it draws one
 * remark, and all threads then run freely, so that the failure may still be reached. The MPI calls
 * and the output are checked as ever, but the replay's status is EXIT_MPIRR.
 */
#ifndef LIBREPLAY_OS_SYNC_H
#define LIBREPLAY_OS_SYNC_H

#include "libcontrol/board.h"
#include "libformat/reader.h"

/* Call as soon as the rank's record is known or guessed. `file` must stay open. A program that has
 * been rebuilt prints freely. */
void replay_sync_load(const RankFile *file, bool is_rebuilt);

/* Call once the rank has its slot, where a departure is reported. */
void replay_sync_open(BoardSlot *slot, bool is_supervised);

/* Call when this thread is ending the rank as recorded. The others get as far as they did. */
void replay_sync_finish(bool is_certain);

/* For a rank that exits with no supervisor to give that status. */
void replay_sync_exit_if_departed(void);

/* For a thread that waits for another in a loop of its own, on each round. */
bool replay_sync_is_stuck(void);

/* The preload defines this: the rank has diverged, and `text` says how. */
_Noreturn void replay_sync_fail(const char *text);

#endif
