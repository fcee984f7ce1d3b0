#include "libshim/mpi/reduction.h"

#include <sys/param.h>

/* Another algorithm nearly always shows in the first reductions, so those are checked one by one.
 * Later checks cover 1 more for each GROWTH reductions so far. */
enum { GROWTH = 32, LONGEST_SPAN = 256 };

/* A reduction's datatype comes just before its operation. */
bool shim_reduction_can_vary(Call *call)
{
    const Word *operation = shim_call_arg(call, 'o');
    return operation &&
           shim_bits_can_vary(HANDLE(MPI_Op, operation[0]), HANDLE(MPI_Datatype, operation[-1]));
}

/* A derived datatype may cover a struct's padding. A rank's result of MPI_Reduce_scatter is smaller
 * than its terms. */
uint32_t shim_reduction_sum_terms(CallId operation, Data *input)
{
    const ResultSide *side = &shim_mpi.results.side;
    if (side->keeping != KEEPING_BUDGETED || !input->count ||
        !shim_type_plain_size(input->first.type))
        return 0;
    if (shim_message_bytes(&input->first) > side->most_kept &&
        format_call_info(operation)->flow != FLOW_REDUCE_SCATTER)
        return 0;
    return shim_bits_checksum(0, input) | 1;
}

/* Only one thread adds to the open span: nothing orders the returns from collectives. */
static bool may_fold(void)
{
    return !shim.threaded || shim_thread.name == 0;
}

static void check(Call *call, ResultKind kind, uint32_t results, uint32_t terms, const Span *span)
{
    Event event = {.kind = EVENT_RESULT, .flags = FLAG_VALUE, .call = call->id, .index = kind};
    shim_mpi.results.side.sums(call, event, results, terms, span);
}

void shim_reduction_flush(Call *call)
{
    if (shim_mpi.results.span.count == 0 || !may_fold())
        return;
    check(call, RESULT_RUNNING, shim_mpi.results.sum, shim_mpi.results.terms,
          &shim_mpi.results.span);
    shim_mpi.results.span.count = 0;
    shim_mpi.results.sum = shim_mpi.results.terms = 0;
}

static void fold(Call *call, const Reduction *reduction, Data *output)
{
    if (shim_mpi.results.span.count++ == 0)
        shim_mpi.results.span =
            (Span){1, reduction->operation, shim.status->calls, .payload = NULL};
    if (output->count)
        shim_mpi.results.sum = shim_bits_checksum(shim_mpi.results.sum, output);
    if (reduction->terms)
        shim_mpi.results.terms = (uint32_t)base_hash(shim_mpi.results.terms, reduction->terms);
    shim_mpi.results.side.note(call, output);
    uint64_t longest = 1 + shim_mpi.results.total++ / GROWTH;
    if (shim_mpi.results.span.count >= MIN(longest, LONGEST_SPAN))
        shim_reduction_flush(call);
}

static Comm *comm_of(Call *call)
{
    Comm *comm = shim_comm(HANDLE(MPI_Comm, *shim_call_arg(call, 'c')));
    if (UNLIKELY(!comm->size)) {
        REAL(MPI_Comm_size)(comm->handle, &comm->size);
        REAL(MPI_Comm_rank)(comm->handle, &comm->rank);
        REAL(MPI_Comm_test_inter)(comm->handle, &comm->is_inter);
    }
    return comm;
}

/* MPI gives all ranks of MPI_Allreduce the same bits, unless the operation is the program's own.
 * The ranks of a nonblocking one complete it at different places, so could not pass the bits on. */
static Role role_in(Call *call, const Reduction *reduction, const Message *result)
{
    const ResultSide *side = &shim_mpi.results.side;
    Role role = {.keeps =
                     side->keeping == KEEPING_ALL || shim_message_bytes(result) <= side->most_kept};
    if (call->id != reduction->operation)
        return role;
    const Comm *comm = comm_of(call);
    MPI_Op operation = HANDLE(MPI_Op, *shim_call_arg(call, 'o'));
    bool is_alone = comm->size == 1 && !comm->is_inter;
    if (side->shares && format_call_info(call->id)->flow == FLOW_ALLREDUCE && !is_alone &&
        !comm->is_inter && !comm->has_outsiders && shim_type_plain_size(result->type) &&
        (operation == MPI_SUM || operation == MPI_PROD))
        role.sharing = comm->rank == 0 ? SHARING_GIVES : SHARING_TAKES;
    if (side->keeping != KEEPING_ALL && (is_alone || role.sharing == SHARING_TAKES))
        role.keeps = false;
    return role;
}

void shim_reduction_deliver(Call *call, const Reduction *reduction, Data *output)
{
    const ResultSide *side = &shim_mpi.results.side;
    Data none = {0};
    bool is_kept = output->count &&
                   side->exchange(call, &output->first, role_in(call, reduction, &output->first));
    Data *unkept = is_kept ? &none : output;
    bool is_large = unkept->count && side->keeping == KEEPING_BUDGETED &&
                    shim_message_bytes(&unkept->first) > REDUCTION_SMALL;
    if (side->keeping == KEEPING_ALL || (!unkept->count && !reduction->terms))
        return;
    if (may_fold() && !side->verify) {
        fold(call, reduction, unkept);
        if (is_large)
            shim_reduction_flush(call);
    } else {
        check(call, RESULT_OUTPUT, unkept->count ? shim_bits_checksum(0, unkept) : 0,
              reduction->terms,
              &(Span){1, reduction->operation, shim.status->calls, .payload = NULL});
    }
}
