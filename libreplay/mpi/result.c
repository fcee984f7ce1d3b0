/* Collectives: their data is checked against the record's checksums. */
#include <stdlib.h>

#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/payload.h"
#include "libreplay/mpi/reduction.h"
#include "libshim/mpi/plain.h"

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
    if (!replayer.head)
        return;
    if (replayer.head->flags & FLAG_BLOB) {
        event.flags |= FLAG_BLOB;
        event.bytes = replayer.head->bytes;
    }
    replay_expect(call, &event);
    if ((uint32_t)replayer.cursor->value != sum)
        check_payload(&event, sum, span);
    replay_log_consume();
}

void replay_results_open(const Meta *meta)
{
    shim_mpi.results.side = (ResultSide){.verify = replayer.verify, .checksum = check_checksum};
    replay_reductions_open(&shim_mpi.results.side, meta);
}

int replay_collective(Call *call)
{
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    Reduction reduction = shim_result_begin(call);
    int result = replay_plain_run(call, &event);
    if (result == MPI_SUCCESS)
        shim_result_end(call, reduction);
    return result;
}
