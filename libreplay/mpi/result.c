/* Collectives: their data is checked against the record's checksums, or replaced by its results. */
#include <inttypes.h>
#include <stdlib.h>

#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/payload.h"
#include "libshim/mpi/plain.h"

/* False if the record ends before the event, so that there is nothing to hold the data against. */
static bool expect_result(Call *call, const Event *event)
{
    replay_await_turn();
    if (replayer.head)
        replay_expect(call, event);
    return replayer.head;
}

static void remark_on_bits(const Span *span)
{
    const char *name = format_call_name(span->operation);
    char *which = span->count == 1
                      ? base_format("%s at call %" PRIu64, name, span->first_call)
                      : base_format("one of the %" PRIu64 " reductions from %s at call %" PRIu64
                                    " to call %" PRIu64,
                                    span->count, name, span->first_call, shim.status->calls);
    base_remark("rank %d: %s gave other bits than in the record\n"
                "  Either its input differs, or MPI combined it in another order, as it may with "
                "other settings or nodes.\n"
                "  A record made with --reductions keeps the results.",
                shim_mpi.world.rank, which);
    free(which);
}

static void check_payload(const Event *event, uint32_t sum, const Span *span)
{
    char *subject = base_format("The data that %s %s", format_call_name(span->operation),
                                event->index == RESULT_INPUT ? "is given" : "gives");
    replay_payload_check(event, span->payload ? span->payload : &(Payload){.sum = sum}, span->type,
                         subject);
    free(subject);
}

static void check_checksum(Call *call, Event event, uint32_t sum, const Span *span)
{
    replay_await_turn();
    if (replayer.head && replayer.head->flags & FLAG_BLOB) {
        event.flags |= FLAG_BLOB;
        event.bytes = replayer.head->bytes;
    }
    if (!expect_result(call, &event))
        return;
    bool differs = (uint32_t)replayer.cursor->value != sum;
    if (differs && !span->can_vary)
        check_payload(&event, sum, span);
    else if (differs && replay_log_caveat_for_all(CAVEAT_REDUCTION))
        remark_on_bits(span);
    replay_log_consume();
}

static void force_piece(Call *call, Event event, uint8_t *bytes)
{
    if (!expect_result(call, &event))
        return;
    memcpy(bytes, replayer.cursor->blob, (size_t)event.bytes);
    replay_log_consume();
}

void replay_results_open(const Meta *meta)
{
    shim_mpi.results.side = (ResultSide){.verify = replayer.verify,
                                         .keeps = format_meta_number(meta, "reductions", 0),
                                         .checksum = check_checksum,
                                         .piece = force_piece};
}

int replay_collective(Call *call)
{
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    shim_result_begin(call);
    int result = replay_plain_run(call, &event);
    if (result == MPI_SUCCESS)
        shim_result_end(call);
    return result;
}
