#include "libreplay/mpi/call.h"

#include "libreplay/mpi/wait.h"
#include "libreplay/os/signals.h"
#include "libreplay/stop.h"

/* Bad arguments fail again, with MPI's own error code. Other causes, such as a full buffer or a
 * dead peer, may not be there now. Odd arguments that MPI let pass are let pass again. */
static bool fails_again(const Call *call, int class)
{
    if (class == MPI_ERR_BUFFER)
        return !(shim_binding->traits[call->id] & TRAIT_BUFFERED) &&
               format_call_info(call->id)->shape != SHAPE_START;
    return class == MPI_SUCCESS || class == MPI_ERR_COUNT || class == MPI_ERR_TYPE ||
           class == MPI_ERR_TAG || class == MPI_ERR_COMM || class == MPI_ERR_RANK ||
           class == MPI_ERR_ARG;
}

static int refuse(Call *call)
{
    int class = replayer.head->index;
    int result = fails_again(call, class) ? replay_forward(call) : class;
    if (shim_error_class(result) != class)
        replay_diverge(&(Event){.call = call->id}, "It does not fail in that way now.");
    return replay_refusal(call, result);
}

void replay_call_end_record(const Call *call)
{
    replayer.slot->exhausted |= shim.threaded;
    if (replay_is_stuck(call)) {
        replay_signals_end_call();
        replay_stop(BOARD_PARKED);
    }
}

static __attribute__((noinline)) int call_carefully(Call *call, Handler handler)
{
    BoardSlot *slot = replayer.slot;
    replay_stop_if_due(&slot->stop_call, shim.status->calls);
    replay_observers_begin(call);
    slot->threads_in_mpi += shim.threaded;
    if (!replay_log_is_my_turn())
        replay_await_first_turn(call);
    slot->exhausted = shim.threaded ? !replayer.head : shim.status->calls >= replayer.last_call;
    if (shim.has_batches)
        replay_window_run_batches(call);
    int result = replay_is_refusal(call) ? refuse(call) : handler(call);
    if (!replayer.head)
        replay_call_end_record(call);
    slot->threads_in_mpi -= shim.threaded;
    replay_observers_end(call, result);
    replay_stop_if_due(&slot->stop_events, slot->events);
    return result;
}

int replay_call(Call *call)
{
    Handler handler = replayer.handlers[call->id];
    if (UNLIKELY(!handler))
        handler = replayer.handlers[call->id] =
            SHIM_BACKEND.handlers[format_call_info(call->id)->shape];
    return !shim.has_batches && replay_call_begin() ? replay_call_end(call, handler(call))
                                                    : call_carefully(call, handler);
}
