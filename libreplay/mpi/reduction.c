#include "libreplay/mpi/reduction.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libbase/now.h"
#include "libbase/variables.h"
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"

/* In nanoseconds. */
static const uint64_t PATIENCE_FOR_THE_DEAD = 2000000000;

/* The caller frees it. */
static char *describe_span(const Span *span)
{
    const char *name = format_call_name(span->operation);
    if (span->count == 1)
        return base_format("%s at call %" PRIu64, name, span->first_call);
    return base_format("one of the %" PRIu64 " reductions from %s at call %" PRIu64
                       " to call %" PRIu64,
                       span->count, name, span->first_call, shim.status->calls);
}

static void compare(const Event *event, bool results_differ, bool terms_differ, const Span *span)
{
    if (LIKELY(!results_differ && !terms_differ))
        return;
    char *which = describe_span(span);
    if (results_differ && base_variable_flag(VARIABLE_VERIFY, true))
        replay_diverge(event,
                       "Other bits than in the record came from %s.\n  %s\n"
                       "  The result was not kept. Record with a larger --reduction-budget if the "
                       "job spans hosts, or with --reductions; --no-verify goes on.",
                       which,
                       terms_differ ? "This rank gave other terms."
                                    : "Some rank gave other terms, or MPI combined them in another "
                                      "order, as it may with other settings or hosts.");
    if (replay_log_caveat_for_all(CAVEAT_REDUCTION))
        base_remark(results_differ ? "rank %d: %s gave other bits than in the record"
                                   : "rank %d gave other terms than in the record to %s\n  The "
                                     "replay goes on with the recorded result, where it was kept.",
                    shim_mpi.world.rank, which);
    free(which);
}

static void check_sums(Call *call, Event event, uint32_t results, uint32_t terms, const Span *span)
{
    replay_await_turn();
    if (!replayer.head)
        return;
    replay_expect(call, &event);
    uint64_t recorded = replayer.cursor->value;
    compare(&event, (uint32_t)recorded != results, recorded >> 32 != terms, span);
    replay_log_consume();
}

/* Whether this is the last reduction of a rank that died, so that no event may ever check it. */
static bool is_last(void)
{
    const RankStatus *recorded = &replayer.file.status;
    return shim_mpi.results.side.keeping == KEEPING_BUDGETED && !recorded->finalized &&
           recorded->reductions.count == shim_mpi.results.total + 1 &&
           (!shim.threaded || shim_thread.name == 0);
}

static void check_last(Call *call, Data *unkept)
{
    (void)unkept;
    const ReductionStatus *recorded = &replayer.file.status.reductions;
    if (UNLIKELY(is_last()))
        compare(&(Event){.kind = EVENT_CALL, .call = call->id, .peer = WILDCARD},
                recorded->results != shim_mpi.results.sum,
                recorded->terms != shim_mpi.results.terms, &shim_mpi.results.span);
}

/* Reads ahead to one thread's events while it is another's turn. The rank that gives a shared
 * result cannot wait for its turn first: that may take a message from a rank that waits for it. */
typedef struct {
    Cursor *cursor;
    const Event *event;
    uint64_t thread;
} Scout;

static void advance(Scout *scout)
{
    while ((scout->event = format_cursor_next(scout->cursor))) {
        uint8_t kind = scout->event->kind;
        if (kind == EVENT_THREAD)
            scout->thread = (uint64_t)scout->event->bytes;
        else if (scout->thread == shim_thread.name && (kind < EVENT_MATCH || kind > EVENT_POLLS))
            return;
    }
}

static Scout *find_next_own_event(void)
{
    MapEntry *entry = base_map_put(&replayer.scouts, shim_thread.name, 0);
    if (!entry->pointer) {
        Scout *made = entry->pointer = base_alloc(1, sizeof *made);
        made->cursor = format_cursor_open(&replayer.file, STREAM_CALLS);
        advance(made);
    }
    Scout *scout = entry->pointer;
    while (scout->event && scout->cursor->count < replayer.cursor->count)
        advance(scout);
    return scout;
}

static bool is_piece(const Event *event, const Call *call)
{
    return event && event->kind == EVENT_RESULT && event->index == RESULT_BYTES &&
           event->call == call->id;
}

static Event piece_at(const Call *call, int64_t left)
{
    return (Event){.kind = EVENT_RESULT,
                   .flags = FLAG_BLOB,
                   .call = call->id,
                   .index = RESULT_BYTES,
                   .bytes = left < MODEL_MAX_BLOB ? left : MODEL_MAX_BLOB};
}

/* Returns whether that has changed anything. */
static bool overwrite(uint8_t *bytes, const void *recorded, int64_t size)
{
    bool differs = memcmp(bytes, recorded, (size_t)size) != 0;
    if (differs)
        memcpy(bytes, recorded, (size_t)size);
    return differs;
}

/* Takes the pieces from the scout, or without one uses up the head. The record may end among them.
 */
static bool force(Call *call, const Message *result, Scout *scout)
{
    uint8_t *bytes = shim_bits_open(result);
    bool changed = false;
    for (int64_t at = 0, size = shim_message_bytes(result); bytes && at < size;) {
        Event piece = piece_at(call, size - at);
        if (scout ? !scout->event || !format_event_equal(scout->event, &piece) : !replayer.head)
            break;
        if (!scout)
            replay_expect(call, &piece);
        changed |=
            overwrite(bytes + at, (scout ? scout->cursor : replayer.cursor)->blob, piece.bytes);
        at += piece.bytes;
        if (scout)
            advance(scout);
        else
            replay_log_consume();
    }
    if (bytes)
        shim_bits_close(result, bytes, changed);
    return changed;
}

/* What the giving rank broadcasts. Ranks whose MPI has given the recorded bits keep their own, even
 * where those differ between ranks, as a NaN's sign may. */
typedef struct {
    bool has_changed;
    uint8_t small[REDUCTION_SMALL];
} Notice;

/* Some rank may have died inside the reduction that this one got out of, just before it was killed
 * itself. The checksum shows whether it has done right to give up. */
static bool await_broadcast(Call *call, MPI_Request *request)
{
    Event event = {.call = call->id,
                   .comm = shim_comm(HANDLE(MPI_Comm, *shim_call_arg(call, 'c')))->number,
                   .peer = WILDCARD};
    Need need = shim_event_need(&event, NEED_COLLECTIVE);
    uint64_t deadline = is_last() ? base_now(CLOCK_MONOTONIC) + PATIENCE_FOR_THE_DEAD : 0;
    int result;
    for (uint64_t tries = 1; !replay_test(request, false, MPI_STATUS_IGNORE, &result); tries++) {
        if (deadline && base_now(CLOCK_MONOTONIC) > deadline)
            return false;
        replay_retry(tries, &need);
    }
    return true;
}

static void share(Call *call, const Message *result, bool has_changed)
{
    int64_t size = shim_message_bytes(result);
    int small = size <= REDUCTION_SMALL ? (int)size : 0;
    Notice *notice = base_alloc(1, sizeof *notice);
    notice->has_changed = has_changed;
    if (has_changed && small)
        shim_message_pack(result, notice->small, small);
    MPI_Request request;
    REAL(MPI_Ibcast)(notice, 1 + small, MPI_BYTE, 0, result->comm, &request);
    if (!await_broadcast(call, &request))
        return; /* NOLINT(clang-analyzer-unix.Malloc): MPI may still use the notice */
    if (notice->has_changed && small) {
        shim_message_unpack(result, notice->small, small);
    } else if (notice->has_changed) {
        for (int64_t at = 0, item = shim_type_size(result->type); at < result->count;
             at += INT_MAX) {
            int count = result->count - at < INT_MAX ? (int)(result->count - at) : INT_MAX;
            REAL(MPI_Ibcast)
            ((char *)result->buffer + at * item, count, result->type, 0, result->comm, &request);
            await_broadcast(call, &request);
        }
    }
    free(notice);
}

/* The rank that was to keep it may have been killed first. */
static void restore_last(const Message *result)
{
    int64_t size = shim_message_bytes(result);
    if (size > REDUCTION_SMALL)
        return;
    uint8_t *bytes = shim_bits_open(result);
    shim_bits_close(result, bytes, overwrite(bytes, replayer.file.status.reductions.latest, size));
}

static bool exchange(Call *call, const Message *result, Role role)
{
    Scout *scout =
        role.keeps && replayer.head && !replay_log_is_my_turn() ? find_next_own_event() : NULL;
    bool is_kept = role.keeps && is_piece(scout ? scout->event : replayer.head, call);
    bool gives = role.sharing == SHARING_GIVES;
    bool has_changed = gives && is_kept && force(call, result, scout);
    if (role.sharing != SHARING_NONE)
        share(call, result, has_changed);
    if (is_kept && (!gives || scout)) {
        replay_await_turn();
        force(call, result, NULL);
    }
    if (UNLIKELY(role.sharing == SHARING_TAKES && !is_kept && is_last()))
        restore_last(result);
    return is_kept;
}

/* Format 1 kept all results or none. */
void replay_reductions_open(ResultSide *side, const Meta *meta)
{
    side->most_kept = format_meta_number(meta, "reduction_size", -1);
    side->shares = side->most_kept >= 0;
    side->keeping = format_meta_number(meta, "reductions", 0) ? KEEPING_ALL
                    : side->shares                            ? KEEPING_BUDGETED
                                                              : KEEPING_NONE;
    side->sums = check_sums;
    side->exchange = exchange;
    side->note = check_last;
}
