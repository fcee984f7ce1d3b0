#include "libreplay/search/mpi/collectives.h"

#include <stdlib.h>

#include "libreplay/observe/mpi/trace_collective.h"
#include "libreplay/search/mpi/layout.h"
#include "libshim/mpi/collective.h"

static MPI_Comm handle_of(Call *call)
{
    return HANDLE(MPI_Comm, *shim_call_arg(call, 'c'));
}

static int own_rank(Call *call)
{
    int rank = 0;
    REAL(MPI_Comm_rank)(handle_of(call), &rank);
    return rank;
}

static int peer_count(const HistoryComm *comm)
{
    return comm->remote_size ? comm->remote_size : comm->size;
}

static bool is_in_place(const Call *call)
{
    return shim_pointer(call->args[0]) == MPI_IN_PLACE;
}

static bool is_grid(Call *call)
{
    int topology = MPI_UNDEFINED;
    REAL(MPI_Topo_test)(handle_of(call), &topology);
    return topology == MPI_CART;
}

/* Two ranks may be neighbours more than once. On a grid, what comes from the left was sent to the
 * right; elsewhere the edges pair up in order. */
static int find_neighbour(Call *call, int block, int64_t *edge)
{
    int count;
    int *ranks = replay_trace_neighbours(handle_of(call), own_rank(call), false, &count);
    int peer = ranks[block];
    for (int i = 0; i < block; i++)
        *edge += ranks[i] == peer;
    if (is_grid(call))
        *edge = block ^ 1;
    free(ranks);
    return peer;
}

static int find_block_for_neighbour(Call *call, int peer, int64_t edge)
{
    if (is_grid(call))
        return (int)edge;
    int count;
    int *ranks = replay_trace_neighbours(handle_of(call), own_rank(call), true, &count);
    int block = 0;
    while (block < count && (ranks[block] != peer || edge-- > 0))
        block++;
    free(ranks);
    return block;
}

/* False if the block is this rank's own, and stays in place. */
static bool find_sender(Call *call, const HistoryComm *comm, int block, Write *write)
{
    Flow flow = format_call_info(call->id)->flow;
    if (shim_call_arg(call, 'o')) {
        write->kind = WRITE_REDUCTION;
        write->sender = flow == FLOW_SCAN     ? own_rank(call) + 1
                        : flow == FLOW_EXSCAN ? own_rank(call)
                                              : peer_count(comm);
        return true;
    }
    int peer = block;
    if (flow == FLOW_BCAST || flow == FLOW_SCATTER)
        peer = (int)*shim_call_arg(call, 'r');
    else if (format_flow_is_among_neighbors(flow))
        peer = find_neighbour(call, block, &write->source_moment.tag);
    write->kind = WRITE_MESSAGE;
    write->sender = format_comm_peer(comm, peer);
    return !is_in_place(call) || peer != own_rank(call);
}

bool search_collectives_find_cell(Call *call, const HistoryComm *comm, Write *write)
{
    Data data;
    shim_collective_output(call, &data);
    bool found = false;
    for (size_t i = 0; i < data.count && !found; i++) {
        const Message *block = shim_data_part(&data, i);
        found = search_layout_find_cell(block, write, &write->source_moment.offset) &&
                find_sender(call, comm, block->peer, write);
    }
    shim_data_free(&data);
    return found;
}

/* Between two groups, the blocks of a scattered reduction are the receivers', and not the same. */
static int block_for(Call *call, const HistoryComm *comm, const Moment *moment)
{
    int peer = 0;
    while (peer < peer_count(comm) && format_comm_peer(comm, peer) != moment->peer)
        peer++;
    if (peer == peer_count(comm))
        return -1;
    switch (format_call_info(call->id)->flow) {
    case FLOW_SCATTER:
    case FLOW_ALLTOALL:
        return peer;
    case FLOW_REDUCE_SCATTER:
        return comm->remote_size ? -1 : peer;
    case FLOW_NEIGHBOR_ALLTOALL:
        return find_block_for_neighbour(call, peer, moment->tag);
    case FLOW_ALLGATHER:
        return is_in_place(call) ? own_rank(call) : 0;
    case FLOW_SCAN:
        return own_rank(call) <= peer ? 0 : -1;
    case FLOW_EXSCAN:
        return own_rank(call) < peer ? 0 : -1;
    default:
        return 0;
    }
}

Word search_collectives_find_address(Call *call, const HistoryComm *comm, const Moment *moment,
                                     size_t *size)
{
    Data data;
    if (is_in_place(call) && !shim_call_arg(call, 'o'))
        shim_collective_output(call, &data);
    else
        shim_collective_input(call, &data);
    int block = block_for(call, comm, moment);
    Word address = 0;
    for (size_t i = 0; i < data.count; i++)
        if (shim_data_part(&data, i)->peer == block)
            address = search_layout_find_address(shim_data_part(&data, i), moment->offset, size);
    shim_data_free(&data);
    return address;
}
