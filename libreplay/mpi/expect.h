/* Holds the program's calls against the record, and deals with those that the record lacks. */
#ifndef LIBREPLAY_MPI_EXPECT_H
#define LIBREPLAY_MPI_EXPECT_H

#include "libreplay/mpi/wait.h"

/* Reports that the program does `replayed` where the record has its head, and stops the rank.
 * `detail` is a sentence in the manner of printf, or NULL. */
_Noreturn void replay_diverge(const Event *replayed, const char *detail, ...) PRINTF_LIKE(2);

/* For a call that the head does not belong to. Past the record's end, the rank parks or goes on to
 * its failure; anywhere else it has diverged. */
_Noreturn void replay_overrun(Call *call, const Event *replayed);

/* Whether the recorded rank was killed inside this call, and nothing of the call is left. */
bool replay_is_stuck(const Call *call);

void replay_await_turn(void);

/* The same at the start of a call, where a long wait draws a remark. */
void replay_await_first_turn(const Call *call);

/* For a thread that is ending the rank: lets the others first get as far as they did. */
void replay_await_others(void);

/* Whether the head belongs to this call, if it is this thread's turn. */
HOT bool replay_head_is_for(const Call *call)
{
    const Event *head = replayer.head;
    return head && head->call == call->id && !replayer.polls_left;
}

/* The head, which belongs to this call. `replayed` is only for the report if it does not. */
HOT const Event *replay_next(Call *call, const Event *replayed)
{
    if (UNLIKELY(!replay_log_is_my_turn()))
        replay_await_turn();
    if (UNLIKELY(!replay_head_is_for(call)))
        replay_overrun(call, replayed);
    return replayer.head;
}

/* Checks that the head is exactly `event`, and leaves it there. */
HOT void replay_expect(Call *call, const Event *event)
{
    if (UNLIKELY(!format_event_equal(replay_next(call, event), event)))
        replay_diverge(event, NULL);
}

/* Whether it is, on a thread whose turn it is. A shortcut leaves any other case to the handler,
 * which can tell what differs. */
HOT bool replay_is_next(const Event *event)
{
    return replayer.head && !replayer.polls_left && format_event_equal(replayer.head, event);
}

/* For the start of an operation that succeeded in the record. */
HOT void replay_expect_success(const Event *event, int result)
{
    if (UNLIKELY(result != MPI_SUCCESS))
        replay_diverge(event, "It fails now, with error class %d.", shim_error_class(result));
}

/* Checks that the head has the kind and the envelope of a receive or probe. */
HOT void replay_expect_envelope(const Event *head, const Event *posted)
{
    uint32_t differences = (uint32_t)(head->kind ^ posted->kind) | (head->comm ^ posted->comm) |
                           (uint32_t)(format_event_posted_peer(head) ^ posted->peer) |
                           (uint32_t)(format_event_posted_tag(head) ^ posted->tag);
    if (UNLIKELY(differences)) {
        Event replayed = format_event_spill(posted);
        replayed.bytes = -1;
        replay_diverge(&replayed, NULL);
    }
}

void replay_expect_match_slowly(const MPI_Status *status, int result);

/* Checks what a forced receive or probe gave against the head, and uses that up. */
HOT void replay_expect_match(const MPI_Status *status, int result)
{
    const Event *head = replayer.head;
    if (UNLIKELY(result != MPI_SUCCESS || head->bytes != shim_status_bytes(status) ||
                 head->peer != status->MPI_SOURCE || head->tag != status->MPI_TAG))
        replay_expect_match_slowly(status, result);
    replayer.slot->receives += head->kind == EVENT_RECEIVE && head->peer >= 0;
    replay_log_consume();
}

/* Checks the digest against the head, which must be an EVENT_CHECK, and uses that up. */
void replay_expect_check(const Event *replayed);

/* Whether this poll is one that failed. If so, it is done with. */
bool replay_miss(Call *call, const Event *arguments);

/* The same for a poll that is known to have failed, and not as the last before an event. */
HOT void replay_count_miss(Call *call, const Event *arguments)
{
    enum { POLLS_PER_PROGRESS = 64 }; /* other ranks may be waiting for the progress that it made */
    call->missed = true;
    shim_digest_add(arguments);
    replayer.polls_left--;
    if (UNLIKELY(++shim.status->polls % POLLS_PER_PROGRESS == 0))
        replay_progress();
}

/* Whether the head says that this call failed, having done nothing. */
HOT bool replay_is_refusal(const Call *call)
{
    const Event *head = replayer.head;
    return UNLIKELY(head && head->kind == EVENT_ERROR) && !(head->flags & FLAG_MORE) &&
           head->call == call->id && !replayer.polls_left &&
           head->bytes == (int64_t)shim.status->folded && replay_log_is_my_turn();
}

/* Uses up such a head. Returns the error, whose handler is to run as it did. */
int replay_refusal(const Call *call, int code);

/* If the head is the error of a call that also completed something, uses it up and returns it.
 * Otherwise returns an event of kind EVENT_NONE. */
HOT Event replay_take_failure(Call *call, const Event *replayed)
{
    const Event *head = replay_next(call, replayed);
    if (LIKELY(head->kind != EVENT_ERROR))
        return (Event){0};
    Event failure = *head;
    replay_log_consume();
    replay_next(call, replayed);
    return failure;
}

/* Checks that the call's `result` is that failure, or success, and sees to the handler. */
void replay_expect_failure(const Call *call, const Event *failure, int result);

#endif
