#include "libreplay/observe/mpi/trace_collective.h"

#include <stdlib.h>

#include "libshim/mpi/message.h"

typedef struct {
    Call *call;
    const HistoryComm *comm;
    MPI_Comm handle;
    int rank; /* in the communicator */
    bool *sources;
    int64_t received;
} Part;

static Word *either_arg(Call *call, char role, char fallback)
{
    Word *argument = shim_call_arg(call, role);
    return argument ? argument : shim_call_arg(call, fallback);
}

/* The size of block `index` of the receive buffer. */
static int64_t block_bytes(Call *call, int index)
{
    const Word *counts = shim_call_arg(call, 'M');
    const Word *types = shim_call_arg(call, 'U');
    if ((counts && !*counts) || (types && !*types))
        return 0;
    Message block = {.type = types ? ((const MPI_Datatype *)shim_pointer(*types))[index]
                                   : HANDLE(MPI_Datatype, *either_arg(call, 'u', 't'))};
    if (!counts)
        block.count = shim_call_count(call, *either_arg(call, 'm', 'n'));
    else if (shim_binding->traits[call->id] & TRAIT_LARGE)
        block.count = ((const MPI_Count *)shim_pointer(*counts))[index];
    else
        block.count = ((const int *)shim_pointer(*counts))[index];
    return shim_message_bytes(&block);
}

static void mark(Part *part, int32_t world_rank)
{
    if (world_rank >= 0 && world_rank < shim_mpi.world.size)
        part->sources[world_rank] = true;
}

/* A reduction combines what it gets from all its sources in one block. */
static void take(Part *part, int peer, int block)
{
    int64_t bytes = peer == MPI_PROC_NULL ? 0 : block_bytes(part->call, block);
    if (bytes > 0)
        mark(part, format_comm_peer(part->comm, peer));
    part->received = bytes + (shim_call_arg(part->call, 'o') ? 0 : part->received);
}

int *replay_trace_neighbours(MPI_Comm comm, int rank, bool outgoing, int *count)
{
    int topology = MPI_UNDEFINED;
    int *ranks = NULL;
    *count = 0;
    REAL(MPI_Topo_test)(comm, &topology);
    if (topology == MPI_CART) {
        REAL(MPI_Cartdim_get)(comm, count);
        *count *= 2;
        ranks = base_alloc((size_t)*count, sizeof *ranks);
        for (int i = 0; i < *count; i += 2)
            REAL(MPI_Cart_shift)(comm, i / 2, 1, &ranks[i], &ranks[i + 1]);
    } else if (topology == MPI_GRAPH) {
        REAL(MPI_Graph_neighbors_count)(comm, rank, count);
        ranks = base_alloc((size_t)*count, sizeof *ranks);
        REAL(MPI_Graph_neighbors)(comm, rank, *count, ranks);
    } else if (topology == MPI_DIST_GRAPH) {
        int outs;
        int weighted;
        REAL(MPI_Dist_graph_neighbors_count)(comm, count, &outs, &weighted);
        size_t both = (size_t)*count + (size_t)outs;
        ranks = base_alloc(2 * both, sizeof *ranks);
        int *weights = ranks + both;
        REAL(MPI_Dist_graph_neighbors)
        (comm, *count, ranks, weights, outs, ranks + *count, weights + *count);
        if (outgoing) {
            memmove(ranks, ranks + *count, (size_t)outs * sizeof *ranks);
            *count = outs;
        }
    }
    return ranks;
}

static void find_sources(Part *part, int32_t root)
{
    Call *call = part->call;
    const HistoryComm *comm = part->comm;
    Flow flow = format_call_info(call->id)->flow;
    int peers = comm->remote_size ? comm->remote_size : comm->size;
    bool has_root = shim_call_arg(call, 'r');
    bool is_root = root == (comm->remote_size ? PEER_ROOT : part->rank);
    if (format_call_info(call->id)->shape == SHAPE_COMM_CREATE) {
        for (int i = 0; i < comm->size + comm->remote_size; i++)
            mark(part, format_comm_member(comm, i));
    } else if (flow == FLOW_BARRIER) {
        for (int i = 0; i < peers; i++)
            mark(part, format_comm_peer(comm, i));
    } else if (format_flow_is_among_neighbors(flow)) {
        int *neighbours = replay_trace_neighbours(part->handle, part->rank, false, &peers);
        for (int i = 0; i < peers; i++)
            take(part, neighbours[i], i);
        free(neighbours);
    } else if (flow == FLOW_BCAST || flow == FLOW_SCATTER) {
        if (!is_root && root >= 0 && root < peers)
            take(part, root, 0);
    } else if (!has_root || is_root) {
        bool scatters = flow == FLOW_REDUCE_SCATTER;
        peers = flow == FLOW_SCAN || flow == FLOW_EXSCAN ? part->rank : peers;
        for (int i = 0; i < peers; i++)
            take(part, i, scatters ? part->rank : i);
    }
}

Entry replay_trace_collective(Call *call, const Step *step)
{
    Part part = {.call = call,
                 .comm = step->comm,
                 .handle = HANDLE(MPI_Comm, *shim_call_arg(call, 'c')),
                 .sources = base_alloc((size_t)shim_mpi.world.size, sizeof(bool))};
    REAL(MPI_Comm_rank)(part.handle, &part.rank);
    int32_t root = step->event.peer;
    find_sources(&part, root);
    root = root == PEER_ROOT ? shim_mpi.world.rank : format_comm_peer(step->comm, root);
    bool only_receives =
        format_call_info(call->id)->flow == FLOW_BCAST && root != shim_mpi.world.rank;
    Entry entry = {ENTRY_COLLECTIVE, .collective = {.comm = replay_trace_comm(step->comm),
                                                    .root = root,
                                                    .sent = only_receives ? 0 : step->event.bytes,
                                                    .received = part.received}};
    entry.collective.sources = replay_trace_set(part.sources);
    free(part.sources);
    return entry;
}
