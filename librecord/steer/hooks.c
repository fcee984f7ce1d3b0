/* Stands between the recorder and MPI, and applies steering's decision to the first call that fits.
 * Any other call passes unchanged: the recorder's own inquiries, and what MPI asks of itself. */
#include <stdlib.h>

#include "librecord/steer/call.h"
#include "libshim/core/entry.h"

/* clang-format off */
#define HOOKED(X)                                                                                  \
    X(MPI_Recv) X(MPI_Recv_c) X(MPI_Irecv) X(MPI_Irecv_c)                                          \
    X(MPI_Sendrecv) X(MPI_Sendrecv_c) X(MPI_Sendrecv_replace) X(MPI_Sendrecv_replace_c)            \
    X(MPI_Probe) X(MPI_Iprobe) X(MPI_Mprobe) X(MPI_Improbe)                                        \
    X(MPI_Test) X(MPI_Testall) X(MPI_Testany) X(MPI_Testsome)                                      \
    X(MPI_Request_get_status) X(MPI_Request_get_status_all)                                        \
    X(MPI_Request_get_status_any) X(MPI_Request_get_status_some)                                   \
    X(MPI_Send) X(MPI_Send_c) X(MPI_Isend) X(MPI_Isend_c) X(MPI_Send_init) X(MPI_Send_init_c)            \
    X(MPI_Allgather) X(MPI_Allgather_c) X(MPI_Allgatherv) X(MPI_Allgatherv_c)                      \
    X(MPI_Allreduce) X(MPI_Allreduce_c) X(MPI_Alltoall) X(MPI_Alltoall_c)                          \
    X(MPI_Alltoallv) X(MPI_Alltoallv_c) X(MPI_Alltoallw) X(MPI_Alltoallw_c)                        \
    X(MPI_Bcast) X(MPI_Bcast_c) X(MPI_Exscan) X(MPI_Exscan_c) X(MPI_Scan) X(MPI_Scan_c)            \
    X(MPI_Gather) X(MPI_Gather_c) X(MPI_Gatherv) X(MPI_Gatherv_c)                                  \
    X(MPI_Scatter) X(MPI_Scatter_c) X(MPI_Scatterv) X(MPI_Scatterv_c)                              \
    X(MPI_Reduce) X(MPI_Reduce_c) X(MPI_Reduce_scatter) X(MPI_Reduce_scatter_c)                    \
    X(MPI_Reduce_scatter_block) X(MPI_Reduce_scatter_block_c)                                      \
    X(MPI_Neighbor_allgather) X(MPI_Neighbor_allgather_c)                                          \
    X(MPI_Neighbor_allgatherv) X(MPI_Neighbor_allgatherv_c)                                        \
    X(MPI_Neighbor_alltoall) X(MPI_Neighbor_alltoall_c)                                            \
    X(MPI_Neighbor_alltoallv) X(MPI_Neighbor_alltoallv_c)                                          \
    X(MPI_Neighbor_alltoallw) X(MPI_Neighbor_alltoallw_c)
/* clang-format on */

static const CallId synchronous_forms[CALL_COUNT] = {
    [CALL_MPI_Send] = CALL_MPI_Ssend,           [CALL_MPI_Send_c] = CALL_MPI_Ssend_c,
    [CALL_MPI_Isend] = CALL_MPI_Issend,         [CALL_MPI_Isend_c] = CALL_MPI_Issend_c,
    [CALL_MPI_Send_init] = CALL_MPI_Ssend_init, [CALL_MPI_Send_init_c] = CALL_MPI_Ssend_init_c,
};

static _Thread_local const SteeredCall *unapplied;

static int miss(const SteeredCall *steered)
{
    const Completion *completion = &steered->completion;
    int *flag = steered->completes ? completion->flag : steered->flag;
    if (flag)
        *flag = false;
    if (steered->completes && completion->number)
        *completion->number = completion->form == FORM_ANY ? MPI_UNDEFINED : 0;
    return MPI_SUCCESS;
}

/* Nothing is ever sent on it, so a receive there can always be cancelled. */
static MPI_Comm silent_comm(void)
{
    if (!steering.has_silent_comm)
        REAL(MPI_Comm_split)(MPI_COMM_SELF, 0, 0, &steering.silent_comm);
    steering.has_silent_comm = true;
    return steering.silent_comm;
}

static int apply(Call *real)
{
    const SteeredCall *steered = unapplied;
    if (!steered)
        return shim_invoke(steering.unhooked[real->id], real->args);
    Word *source = shim_call_arg(real, 'P');
    void *function = steering.unhooked[real->id];
    if (steered->misses) {
        unapplied = NULL;
        return miss(steered);
    }
    if (steered->synchronous && steered->shape == SHAPE_COLLECTIVE &&
        real->id == steered->call->id) {
        unapplied = NULL;
        int result = REAL(MPI_Barrier)(HANDLE(MPI_Comm, *shim_call_arg(steered->call, 'c')));
        if (result != MPI_SUCCESS)
            return result;
    } else if (steered->synchronous && synchronous_forms[real->id]) {
        function = shim_binding->real[synchronous_forms[real->id]];
    } else if (source && steered->source != CHOICE_NO_SOURCE) {
        unapplied = NULL;
        *source = steered->source == CHOICE_CANCELLED ? 0 : (Word)steered->source;
        if (steered->source == CHOICE_CANCELLED)
            *shim_call_arg(real, 'c') = WORD(silent_comm());
    }
    return shim_invoke(function, real->args);
}

/* No hooked call has more than twelve arguments. */
#define DEFINE_HOOK(name)                                                                          \
    static int hook_##name(PARAMETERS_12)                                                          \
    {                                                                                              \
        Call call = {.id = CALL_##name};                                                           \
        STORE_12;                                                                                  \
        return apply(&call);                                                                       \
    }
HOOKED(DEFINE_HOOK)

void steer_hooks_install(void)
{
#define INSTALL_HOOK(name)                                                                         \
    shim_bind_wrap(CALL_##name, (void *)hook_##name, &steering.unhooked[CALL_##name]);
    HOOKED(INSTALL_HOOK)
}

/* With the other requests hidden, every index stays as the program knows it. */
static int run_on_chosen(const SteeredCall *steered, Handler handler)
{
    const Completion *completion = &steered->completion;
    MPI_Request *shown = base_alloc((size_t)completion->count, sizeof(MPI_Request));
    for (int i = 0; i < completion->count; i++)
        shown[i] = MPI_REQUEST_NULL;
    for (uint32_t i = 0; i < steered->index_count; i++)
        shown[steered->indices[i]] = completion->requests[steered->indices[i]];
    steered->call->args[1] = (Word)shown;
    int result = handler(steered->call);
    for (uint32_t i = 0; i < steered->index_count && !completion->peeks; i++)
        completion->requests[steered->indices[i]] = shown[steered->indices[i]];
    free(shown);
    return result;
}

int steer_hooks_run(SteeredCall *steered, Handler handler)
{
    unapplied = steered;
    int result = steered->index_count ? run_on_chosen(steered, handler) : handler(steered->call);
    unapplied = NULL;
    return result;
}
