#include "libshim/mpi/result.h"

#include <stdlib.h>

#include "libshim/mpi/payload.h"
#include "libshim/mpi/plain.h"

struct Result {
    Data input, output;
    CallId operation;
    Reduction reduction;
    bool persistent;
    bool peeked;        /* the latest call to find its request complete left that as it was */
    bool is_new;        /* that was the first such call */
    uint32_t input_sum; /* at the latest start */
    Result *next_due;
};

_Thread_local Result *shim_results_due;

static Event event_of(const Call *call, ResultKind kind)
{
    return (Event){.kind = EVENT_RESULT, .flags = FLAG_VALUE, .call = call->id, .index = kind};
}

static void check(Call *call, ResultKind kind, Data *data, CallId operation)
{
    if (!data->count)
        return;
    uint32_t sum = shim_bits_checksum(0, data);
    Payload payload;
    shim_payload_read(&payload, data, sum);
    shim_mpi.results.side.checksum(
        call, event_of(call, kind), sum,
        &(Span){1, operation, shim.status->calls, &payload, data->first.type});
}

static void deliver(Call *call, Result *result)
{
    if (result->reduction.operation)
        shim_reduction_deliver(call, &result->reduction, &result->output);
    else
        check(call, RESULT_OUTPUT, &result->output, result->operation);
}

/* --verify checks the terms of a reduction like any other input. */
Reduction shim_result_begin(Call *call)
{
    Reduction reduction = {.operation = shim_reduction_can_vary(call) ? call->id : 0};
    if ((!reduction.operation && LIKELY(!shim_mpi.results.side.verify)) ||
        format_call_info(call->id)->shape != SHAPE_COLLECTIVE)
        return reduction;
    Data input;
    shim_collective_input(call, &input);
    if (shim_mpi.results.side.verify)
        check(call, RESULT_INPUT, &input, call->id);
    else
        reduction.terms = shim_reduction_sum_terms(call->id, &input);
    shim_data_free(&input);
    return reduction;
}

static void each_type(Result *result, void (*action)(Message *))
{
    for (size_t i = 0; i < result->input.count; i++)
        action(shim_data_part(&result->input, i));
    for (size_t i = 0; i < result->output.count; i++)
        action(shim_data_part(&result->output, i));
}

static void destroy(Result *result)
{
    each_type(result, shim_message_drop_type);
    shim_data_free(&result->input);
    shim_data_free(&result->output);
    free(result);
}

void shim_result_freed(MPI_Request handle)
{
    Result *result = base_map_remove(&shim_mpi.results.by_request, WORD(handle), 0);
    if (result)
        destroy(result);
}

/* A collective that involves no other rank may complete at once, and so not get its own handle. */
static bool is_alone(Call *call)
{
    MPI_Comm comm = HANDLE(MPI_Comm, *shim_call_arg(call, 'c'));
    int size;
    int is_inter;
    REAL(MPI_Comm_size)(comm, &size);
    REAL(MPI_Comm_test_inter)(comm, &is_inter);
    return size == 1 && !is_inter;
}

static void track(Call *call, Result *result)
{
    result->persistent = format_call_info(call->id)->shape == SHAPE_PERSISTENT;
    if (result->persistent)
        shim_collective_input(call, &result->input);
    if (!result->input.count && !result->output.count && !result->reduction.terms)
        return;
    MPI_Request handle = shim_plain_request(call);
    shim_result_freed(handle);
    each_type(result, shim_message_hold_type);
    Result *kept = base_alloc(1, sizeof *kept);
    *kept = *result;
    base_map_put(&shim_mpi.results.by_request, WORD(handle), 0)->pointer = kept;
}

void shim_result_end(Call *call, Reduction reduction)
{
    bool has_request = shim_binding->traits[call->id] & TRAIT_REQUEST;
    if ((!reduction.operation && !shim_mpi.results.side.verify) || (has_request && is_alone(call)))
        return;
    Result result = {.operation = call->id, .reduction = reduction};
    shim_collective_output(call, &result.output);
    if (has_request) {
        track(call, &result);
    } else {
        deliver(call, &result);
        shim_data_free(&result.output);
    }
}

/* With MPI_IN_PLACE, the input is gone once the operation has started. */
void shim_result_prepare(MPI_Request handle)
{
    Result *result = base_map_get(&shim_mpi.results.by_request, WORD(handle), 0);
    if (result && shim_mpi.results.side.verify)
        result->input_sum = shim_bits_checksum(0, &result->input);
    else if (result)
        result->reduction.terms = shim_reduction_sum_terms(result->operation, &result->input);
}

void shim_result_started(Call *call, MPI_Request handle)
{
    const Result *result = base_map_get(&shim_mpi.results.by_request, WORD(handle), 0);
    if (result && result->input.count && shim_mpi.results.side.verify)
        shim_mpi.results.side.checksum(
            call, event_of(call, RESULT_INPUT), result->input_sum,
            &(Span){1, result->operation, shim.status->calls, .payload = NULL});
}

void shim_result_make_due(MPI_Request handle, bool peeks)
{
    Result *result = base_map_get(&shim_mpi.results.by_request, WORD(handle), 0);
    if (!result)
        return;
    if (!peeks && !result->persistent)
        base_map_remove(&shim_mpi.results.by_request, WORD(handle), 0);
    result->is_new = !result->peeked;
    result->peeked = peeks;
    result->next_due = shim_results_due;
    shim_results_due = result;
}

void shim_result_deliver_due(Call *call)
{
    for (Result *result; (result = shim_results_due);) {
        shim_results_due = result->next_due;
        if (result->is_new)
            deliver(call, result);
        if (!result->peeked && !result->persistent)
            destroy(result);
    }
}

void shim_result_fetched(Call *call)
{
    const Word *buffer = shim_call_arg(call, 'B');
    const Word *count = shim_call_arg(call, 'm');
    if (!buffer || !shim_comm_numbered(COMM_ID_SELF))
        return;
    Data data = {.count = 1,
                 .first = {.buffer = shim_pointer(*buffer),
                           .count = count ? shim_call_count(call, *count) : 1,
                           .type = HANDLE(MPI_Datatype, count ? count[1] : buffer[1])}};
    if (shim_message_bytes(&data.first) > 0)
        check(call, RESULT_OUTPUT, &data, call->id);
}
