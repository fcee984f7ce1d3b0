/* Collectives: checksums of their data, and the results that MPI's algorithm can change. */
#include <stdatomic.h>
#include <sys/param.h>

#include "librecord/mpi/matches.h"
#include "libshim/mpi/plain.h"
#include "libshim/core/process.h"

enum { DEFAULT_BUDGET = 256 << 20 };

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

static void log_sums(Call *call, Event event, uint32_t results, uint32_t terms, const Span *span)
{
    (void)call, (void)span;
    record_log_value(event, (uint64_t)terms << 32 | results);
}

/* Once a result has not fitted, no later one is kept. So a replay that completes several reductions
 * in one call can tell which of them a kept result belongs to. */
static bool keep(Call *call, const Message *result, Role role)
{
    if (!role.keeps)
        return false;
    int64_t size = shim_message_bytes(result);
    recorder.reduction_room = MAX(recorder.reduction_room - size, -1);
    uint8_t *bytes = recorder.reduction_room >= 0 ? shim_bits_open(result) : NULL;
    if (!bytes)
        return false;
    Event event = {
        .kind = EVENT_RESULT, .flags = FLAG_BLOB, .call = call->id, .index = RESULT_BYTES};
    record_log_catch_up();
    for (int64_t at = 0; at < size; at += event.bytes) {
        event.bytes = MIN(size - at, MODEL_MAX_BLOB);
        format_stream_append_with(RECORD_CALLS, event, 0, bytes + at);
    }
    shim_bits_close(result, bytes, false);
    return true;
}

static void note(Call *call, Data *unkept)
{
    (void)call;
    ReductionStatus *status = &shim.status->reductions;
    int64_t size = unkept->count ? shim_message_bytes(&unkept->first) : 0;
    status->count = 0;
    atomic_signal_fence(memory_order_release);
    status->results = shim_mpi.results.sum;
    status->terms = shim_mpi.results.terms;
    if (size > 0 && size <= REDUCTION_SMALL) {
        uint8_t *bytes = shim_bits_open(&unkept->first);
        memcpy(status->latest, bytes, (size_t)size);
        shim_bits_close(&unkept->first, bytes, false);
    }
    atomic_signal_fence(memory_order_release);
    status->count = shim_mpi.results.total + 1;
}

/* Rank 0 keeps the shared results of MPI_COMM_WORLD, and so gets half. */
static int64_t part_of(int64_t budget)
{
    return budget / 2 / (shim_mpi.world.rank == 0 ? 1 : shim_mpi.world.size - 1);
}

/* A launcher that does not tell the layout is taken to be a cluster's. */
void record_results_open(Meta *meta)
{
    bool keeps_all = base_variable_flag(VARIABLE_REDUCTIONS, false);
    int64_t budget = base_variable_size(VARIABLE_REDUCTION_BUDGET, DEFAULT_BUDGET);
    bool spans_hosts = format_meta_number(meta, "node_size", 1) < shim_mpi.world.size;
    int64_t most_kept = MIN(spans_hosts ? MESSAGE_MAX_COPY : REDUCTION_SMALL, budget / 2);
    recorder.reduction_room = keeps_all ? INT64_MAX : part_of(budget);
    shim_mpi.results.side = (ResultSide){.verify = base_variable_flag(VARIABLE_VERIFY, false),
                                         .keeping = keeps_all ? KEEPING_ALL : KEEPING_BUDGETED,
                                         .most_kept = most_kept,
                                         .shares = true,
                                         .checksum = log_checksum,
                                         .sums = log_sums,
                                         .exchange = keep,
                                         .note = note};
    format_meta_add_number(meta, "reductions", keeps_all);
    format_meta_add_number(meta, "reduction_budget", budget);
    format_meta_add_number(meta, "reduction_size", most_kept);
}

int record_collective(Call *call)
{
    record_matches_poll();
    Event event = shim_plain_event(call);
    record_log(event);
    Reduction reduction = shim_result_begin(call);
    int result = shim_plain_run(call, &event);
    if (result == MPI_SUCCESS)
        shim_result_end(call, reduction);
    return result;
}
