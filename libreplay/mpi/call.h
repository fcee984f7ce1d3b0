/* What happens around every counted call of a replay. Most calls need next to nothing. */
#ifndef LIBREPLAY_MPI_CALL_H
#define LIBREPLAY_MPI_CALL_H

#include "libreplay/mpi/expect.h"
#include "libshim/core/shortcut.h"

/* Backend.around. */
int replay_call(Call *call);

/* As SHORTCUT, for a call that may turn out to need replay_call. */
#define REPLAY_SHORTCUT(name, handling)                                                            \
    SHORTCUT(name, replay_call_begin() ? replay_call_end(call, handling) : replay_call(call))

/* False if there is more to do: the record is ending, the call failed in it, it is another thread's
 * turn, or a debugger or an observer looks on. */
HOT bool replay_call_begin(void)
{
    BoardSlot *slot = replayer.slot;
    const Event *head = replayer.head;
    if (UNLIKELY((head ? head->kind == EVENT_ERROR : shim.threaded) ||
                 slot->status.calls >= replayer.last_call ||
                 (slot->stop_call | slot->stop_events | (Word)replayer.observers) ||
                 !replay_log_is_my_turn()))
        return false;
    if (UNLIKELY(shim.threaded))
        slot->threads_in_mpi++;
    return true;
}

void replay_call_end_record(const Call *call);

HOT int replay_call_end(const Call *call, int result)
{
    if (UNLIKELY(shim.threaded)) {
        if (UNLIKELY(!replayer.head))
            replay_call_end_record(call);
        replayer.slot->threads_in_mpi--;
    }
    return result;
}

#endif
