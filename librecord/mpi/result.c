/* Collectives: a checksum of each result that MPI's algorithm can change, or the result itself. */
#include "librecord/mpi/matches.h"
#include "libshim/mpi/plain.h"
#include "libshim/core/process.h"

void record_payload(Event event, const Payload *payload)
{
    event.flags |= FLAG_VALUE;
    if (shim_payload_is_kept(payload)) {
        event.flags |= FLAG_BLOB;
        event.bytes = payload->size;
    }
    record_log_catch_up();
    format_stream_append_with(RECORD_CALLS, event, shim_payload_value(payload), payload->bytes);
}

static void log_checksum(Call *call, Event event, uint32_t sum, const Span *span)
{
    (void)call;
    if (span->payload)
        record_payload(event, span->payload);
    else
        record_log_value(event, sum);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void log_piece(Call *call, Event event, uint8_t *bytes)
{
    (void)call;
    record_log_catch_up();
    format_stream_append_with(RECORD_CALLS, event, 0, bytes);
}

void record_results_open(Meta *meta)
{
    shim_mpi.results.side = (ResultSide){.verify = base_variable_flag(VARIABLE_VERIFY, false),
                                         .keeps = base_variable_flag(VARIABLE_REDUCTIONS, false),
                                         .checksum = log_checksum,
                                         .piece = log_piece};
    format_meta_add_number(meta, "reductions", shim_mpi.results.side.keeps);
}

int record_collective(Call *call)
{
    record_matches_poll();
    Event event = shim_plain_event(call);
    record_log(event);
    shim_result_begin(call);
    int result = shim_plain_run(call, &event);
    if (result == MPI_SUCCESS)
        shim_result_end(call);
    return result;
}
