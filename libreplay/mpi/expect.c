#include "libreplay/mpi/expect.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "libformat/describe.h"
#include "libreplay/divergence.h"
#include "libreplay/mpi/wait.h"
#include "libreplay/os/signals.h"
#include "libshim/core/thread_status.h"
#include "libshim/mpi/world.h"

/* Most of them are naps, which make this half a minute. */
enum { TRIES_BEFORE_REMARK = 200000 };

void replay_diverge(const Event *replayed, const char *detail, ...)
{
    replay_signals_end_call();
    char line[512];
    if (detail) {
        va_list arguments;
        va_start(arguments, detail);
        vsnprintf(line, sizeof line, detail, arguments);
        va_end(arguments);
    }
    fflush(stdout);
    replay_divergence_report(replayed, detail ? line : NULL);
    replay_stop(BOARD_DIVERGED);
}

bool replay_is_stuck(const Call *call)
{
    return replay_log_is_over() && replay_log_was_killed() && replay_log_ended_in(call->id);
}

/* Others may have left a collective that this rank never reached, if their data was eager then. */
static _Noreturn void park_at(const Call *call)
{
    replay_announce(BOARD_PARKED);
    if (format_call_info(call->id)->shape == SHAPE_COLLECTIVE && !shim.threaded &&
        replay_log_last_activity()->state == ACTIVITY_RETURNED)
        replay_forward(call);
    replay_stop(BOARD_PARKED);
}

void replay_overrun(Call *call, const Event *replayed)
{
    replay_signals_end_call();
    if (!replay_log_is_over() || shim.status->folded < replayer.file.status.folded)
        replay_diverge(replayed, NULL);
    if (replay_log_was_killed())
        park_at(call);

    bool failed = format_status_failed(&replayer.file.status);
    bool was_inside = replay_log_last_activity()->state == ACTIVITY_INSIDE;
    if (shim_world_may_end_elsewhere(call, &replayer.file.status.ending) && (failed || was_inside))
        replay_linger();

    /* It died within MPI. The cause may be a pending receive's buffer, and will strike again; or
     * another rank's death, and will not. The supervisor knows which rank was first. */
    if (failed && was_inside && shim.status->calls == replayer.last_call &&
        format_shape_is_point_to_point(format_call_info(call->id)->shape)) {
        replay_unpark();
        replay_forward(call);
    }
    if (failed && was_inside && replayer.supervised)
        replay_stop(BOARD_PARKED);
    replay_diverge(replayed, NULL);
}

static void show_turn(void)
{
    BoardSlot *slot = replayer.slot;
    slot->turn_thread = replayer.thread;
    slot->awaits_turn = true;
}

void replay_await_turn(void)
{
    for (uint64_t tries = 1; replayer.head && !replay_log_is_my_turn(); tries++) {
        show_turn();
        replay_pause(tries);
    }
    replayer.slot->awaits_turn = false;
}

static void remark_on_turn(const Call *call)
{
    char *own = format_describe_thread(shim_thread.name);
    char *other = format_describe_thread(replayer.thread);
    base_remark(
        "rank %d: thread %s has long been waiting to call %s, for it is the turn of thread "
        "%s\n  Something that is not recorded may keep it from coming, such as a data race.",
        replayer.file.rank, own, format_call_name(call->id), other);
    free(other);
    free(own);
}

/* A supervisor cannot tell a thread that spins on a lock from one that computes, and there may be
 * no supervisor. Time is counted in tries, so that a stop in a debugger adds none. */
void replay_await_first_turn(const Call *call)
{
    uint64_t events = replayer.slot->events;
    uint64_t fruitless = 0;
    for (uint64_t tries = 1; replayer.head && !replay_log_is_my_turn(); tries++) {
        fruitless = events == replayer.slot->events ? fruitless + 1 : 0;
        events = replayer.slot->events;
        show_turn();
        if (fruitless == TRIES_BEFORE_REMARK && !replayer.has_remarked_on_turn) {
            replayer.has_remarked_on_turn = true;
            remark_on_turn(call);
        }
        replay_pause(tries);
    }
    replayer.slot->awaits_turn = false;
}

/* MPI may not be usable on this thread, and the others make their own progress. */
void replay_await_others(void)
{
    bool was_locked = shim_thread.locked;
    shim_lock();
    shim_wait_begin(WAIT_TURN, NULL, false);
    for (uint64_t tries = 1; (replayer.head || replayer.polls_left) && !replay_log_is_my_turn();
         tries++) {
        show_turn();
        replay_idle(tries);
    }
    shim_wait_end();
    replayer.slot->awaits_turn = false;
    replayer.slot->exhausted |= !replayer.head;
    if (!was_locked)
        shim_unlock();
}

void replay_expect_match_slowly(const MPI_Status *status, int result)
{
    Event replayed = *replayer.head;
    if (replayed.peer == PEER_PROC_NULL)
        return;
    replayed.peer = status->MPI_SOURCE;
    replayed.tag = status->MPI_TAG;
    replayed.bytes = result == MPI_SUCCESS ? shim_status_bytes(status) : -1;
    if (result != MPI_SUCCESS && replayer.head->bytes >= 0)
        replay_diverge(&replayed, "It fails now, with error class %d%s.", shim_error_class(result),
                       shim_error_class(result) == MPI_ERR_TRUNCATE ? ": the message is too long"
                                                                    : "");
    if (!format_event_equal(&replayed, replayer.head))
        replay_diverge(&replayed, NULL);
}

void replay_expect_check(const Event *replayed)
{
    const Event *head = replayer.head;
    if (!head)
        return;
    if (head->kind != EVENT_CHECK || replayer.polls_left)
        replay_diverge(replayed, NULL);
    if (replayer.cursor->value != shim.status->digest)
        replay_diverge(replayed, "Since the last check, a send or a failed poll has had other "
                                 "arguments than it had.");
    replay_log_consume();
}

bool replay_miss(Call *call, const Event *arguments)
{
    if (UNLIKELY(!replay_log_is_my_turn()))
        replay_await_turn();
    if (!replayer.polls_left || !replay_log_is_my_turn())
        return false;
    replay_count_miss(call, arguments);
    if (replayer.polls_left == 0 && replayer.head && replayer.head->kind == EVENT_POLLS)
        replay_log_consume();
    return true;
}

/* MPICH chooses the communicator by the form of the call, which the replay does not keep to. */
static void raise_as_recorded(const Call *call, const Event *failure, int code)
{
    const Comm *comm = shim_comm_numbered(failure->comm);
    if (comm)
        shim_thread.raised = (Raised){true, call->id, code, WORD(comm->handle)};
    else
        shim_thread.raised.pending = false;
}

int replay_refusal(const Call *call, int code)
{
    raise_as_recorded(call, replayer.head, code);
    replay_log_consume();
    return code;
}

void replay_expect_failure(const Call *call, const Event *failure, int result)
{
    int class = shim_error_class(result);
    if (class != failure->index)
        replay_diverge(&(Event){.kind = EVENT_ERROR, .call = call->id, .index = class},
                       "In the record, the call before that gave error class %d.", failure->index);
#ifdef OPEN_MPI
    /* Its handlers get the error of the request that failed, not MPI_ERR_IN_STATUS. */
    if (class == MPI_ERR_IN_STATUS && shim_thread.raised.pending)
        result = shim_thread.raised.code;
#endif
    if (result != MPI_SUCCESS)
        raise_as_recorded(call, failure, result);
}
