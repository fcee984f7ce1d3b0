#include "libshim/mpi/collective.h"

#include <stdlib.h>

/* Whose data it is, and then how many blocks it has. */
typedef enum { NOBODY, ALL, ROOT, NOT_ROOT, MEMBERS, NOT_FIRST } Who;
typedef enum { ONE, EACH_PEER, EACH_MEMBER, OWN } Blocks;

typedef struct {
    Who who;
    Blocks blocks;
} Side;

typedef struct {
    Side input, output;
} Pattern;

static const Pattern patterns[FLOW_COUNT] = {
    [FLOW_NONE] = {{NOBODY, ONE}, {NOBODY, ONE}},
    [FLOW_BARRIER] = {{NOBODY, ONE}, {NOBODY, ONE}},
    [FLOW_BCAST] = {{ROOT, ONE}, {NOT_ROOT, ONE}},
    [FLOW_GATHER] = {{MEMBERS, ONE}, {ROOT, EACH_PEER}},
    [FLOW_SCATTER] = {{ROOT, EACH_PEER}, {MEMBERS, ONE}},
    [FLOW_ALLGATHER] = {{ALL, ONE}, {ALL, EACH_PEER}},
    [FLOW_ALLTOALL] = {{ALL, EACH_PEER}, {ALL, EACH_PEER}},
    [FLOW_REDUCE] = {{MEMBERS, ONE}, {ROOT, ONE}},
    [FLOW_ALLREDUCE] = {{ALL, ONE}, {ALL, ONE}},
    [FLOW_REDUCE_SCATTER] = {{ALL, EACH_MEMBER}, {ALL, OWN}},
    [FLOW_SCAN] = {{ALL, ONE}, {ALL, ONE}},
    [FLOW_EXSCAN] = {{ALL, ONE}, {NOT_FIRST, ONE}},
    [FLOW_NEIGHBOR_ALLGATHER] = {{ALL, ONE}, {ALL, EACH_PEER}},
    [FLOW_NEIGHBOR_ALLTOALL] = {{ALL, EACH_PEER}, {ALL, EACH_PEER}},
};

/* Positions of arguments, or -1. */
typedef struct {
    int buffer, count, displacements, type;
    bool has_counts, has_types;
} Arguments;

struct Layout {
    const Pattern *pattern;
    Arguments input, output;
    int comm, root;
    bool reduces, is_neighborly;
};

static int position(const char *roles, const char *wanted)
{
    const char *found = strpbrk(roles, wanted);
    return found ? (int)(found - roles) : -1;
}

/* A buffer's count, displacements and datatype are the first ones after it. */
static Arguments arguments_from(const char *roles, int buffer)
{
    if (buffer < 0)
        return (Arguments){0};
    int count = buffer + position(roles + buffer, "nNmM");
    int type = buffer + position(roles + buffer, "tTuU");
    return (Arguments){.buffer = buffer,
                       .count = count,
                       .displacements = type > count + 1 ? count + 1 : -1,
                       .type = type,
                       .has_counts = strchr("NM", roles[count]),
                       .has_types = strchr("TU", roles[type])};
}

static const Layout *layout_of(const Call *call)
{
    if (LIKELY(shim_mpi.collectives.layouts[call->id]))
        return shim_mpi.collectives.layouts[call->id];
    const CallInfo *info = format_call_info(call->id);
    Layout *layout = shim_mpi.collectives.layouts[call->id] = base_alloc(1, sizeof *layout);
    *layout = (Layout){.pattern = &patterns[info->flow],
                       .input = arguments_from(info->roles, position(info->roles, "bB")),
                       .output = arguments_from(info->roles, position(info->roles, "B")),
                       .comm = position(info->roles, "c"),
                       .root = position(info->roles, "r"),
                       .reduces = strchr(info->roles, 'o'),
                       .is_neighborly = format_flow_is_among_neighbors(info->flow)};
    return layout;
}

#define ASK(name, ...)                                                                             \
    (LIKELY(!shim_mpi.collectives.inquire)                                                         \
         ? REAL_WORDS(name, __VA_ARGS__)                                                           \
         : shim_mpi.collectives.inquire(&(Call){CALL_##name, .args = {__VA_ARGS__}}))

static int rank_in(MPI_Comm comm)
{
    int rank = 0;
    ASK(MPI_Comm_rank, WORD(comm), (Word)&rank);
    return rank;
}

static bool is_inter(MPI_Comm comm)
{
    int inter = 0;
    ASK(MPI_Comm_test_inter, WORD(comm), (Word)&inter);
    return inter;
}

static bool takes_part(const Call *call, const Layout *layout, Who who, MPI_Comm comm)
{
    if (who == ALL || who == NOBODY)
        return who == ALL;
    if (who == NOT_FIRST)
        return rank_in(comm) > 0;
    int root = (int)call->args[layout->root];
    if (root < 0)
        return who == ROOT && root == MPI_ROOT;
    return who == MEMBERS || (who == ROOT) == (root == rank_in(comm) && !is_inter(comm));
}

static int topology_of(MPI_Comm comm)
{
    int topology = 0;
    ASK(MPI_Topo_test, WORD(comm), (Word)&topology);
    return topology;
}

static int count_neighbors(MPI_Comm comm, bool outgoing)
{
    int topology = topology_of(comm);
    int counts[2] = {0};
    int weighted;
    if (topology == MPI_DIST_GRAPH) {
        ASK(MPI_Dist_graph_neighbors_count, WORD(comm), (Word)&counts[0], (Word)&counts[1],
            (Word)&weighted);
        return counts[outgoing];
    }
    if (topology == MPI_GRAPH)
        ASK(MPI_Graph_neighbors_count, WORD(comm), (Word)rank_in(comm), (Word)counts);
    else if (topology == MPI_CART)
        ASK(MPI_Cartdim_get, WORD(comm), (Word)counts);
    return topology == MPI_CART ? 2 * counts[0] : counts[0];
}

/* The block of a neighbor beyond the edge of a grid is neither read nor written. */
static bool is_beyond_edge(MPI_Comm comm, int neighbor)
{
    int ranks[2] = {0};
    if (topology_of(comm) == MPI_CART)
        ASK(MPI_Cart_shift, WORD(comm), (Word)(neighbor / 2), 1, (Word)&ranks[0], (Word)&ranks[1]);
    return ranks[neighbor % 2] == MPI_PROC_NULL;
}

static int count_blocks(const Layout *layout, Blocks blocks, MPI_Comm comm, bool is_input)
{
    int size = 0;
    if (layout->is_neighborly)
        return count_neighbors(comm, is_input);
    if (blocks == EACH_PEER && is_inter(comm))
        ASK(MPI_Comm_remote_size, WORD(comm), (Word)&size);
    else
        ASK(MPI_Comm_size, WORD(comm), (Word)&size);
    return size;
}

static int64_t item_at(Word array, int index, bool is_wide)
{
    return is_wide ? ((const int64_t *)shim_pointer(array))[index]
                   : ((const int *)shim_pointer(array))[index];
}

static void add_part(Data *data, const Message *part)
{
    if (shim_message_bytes(part) == 0 || (!part->buffer && shim_type_plain_size(part->type)))
        return;
    if (data->count > 0)
        data->rest = base_resize(data->rest, data->count, sizeof *data->rest);
    *shim_data_part(data, data->count++) = *part;
}

static Message block_at(const Call *call, const Arguments *at, int index, MPI_Comm comm)
{
    const Word *a = call->args;
    return (Message){
        .count = at->has_counts
                     ? item_at(a[at->count], index, shim_binding->traits[call->id] & TRAIT_LARGE)
                     : shim_call_count(call, a[at->count]),
        .type = at->has_types ? ((const MPI_Datatype *)shim_pointer(a[at->type]))[index]
                              : HANDLE(MPI_Datatype, a[at->type]),
        .peer = index,
        .comm = comm};
}

static int64_t extent_of(const Message *block)
{
    MPI_Count lower;
    MPI_Count extent = 0;
    if (shim_message_bytes(block) > 0)
        REAL(MPI_Type_get_extent_x)(block->type, &lower, &extent);
    return extent;
}

/* Where each block has a datatype of its own, displacements are in bytes. */
static void add_blocks(Call *call, const Layout *layout, const Arguments *at, Word buffer,
                       int count, Data *data)
{
    MPI_Comm comm = HANDLE(MPI_Comm, call->args[layout->comm]);
    bool wide =
        shim_binding->traits[call->id] & TRAIT_LARGE || (layout->is_neighborly && at->has_types);
    int64_t next = 0;
    for (int i = 0; i < count; i++) {
        Message block = block_at(call, at, i, comm);
        int64_t start =
            at->displacements < 0 ? next : item_at(call->args[at->displacements], i, wide);
        next += block.count;
        block.buffer =
            shim_pointer(buffer + (Word)(at->has_types ? start : start * extent_of(&block)));
        if (!layout->is_neighborly || !is_beyond_edge(comm, i))
            add_part(data, &block);
    }
}

static bool lacks_array(const Call *call, const Arguments *at)
{
    return (at->has_counts && !call->args[at->count]) || (at->has_types && !call->args[at->type]) ||
           (at->displacements >= 0 && !call->args[at->displacements]);
}

static void find(Call *call, bool is_input, Data *data)
{
    const Layout *layout = layout_of(call);
    Side side = is_input ? layout->pattern->input : layout->pattern->output;
    const Arguments *at = is_input ? &layout->input : &layout->output;
    MPI_Comm comm = HANDLE(MPI_Comm, call->args[layout->comm]);
    data->count = 0;
    data->rest = NULL;
    if (shim_comm(comm)->number == COMM_ID_NONE || !takes_part(call, layout, side.who, comm))
        return;
    Word buffer = call->args[at->buffer];
    if (shim_pointer(buffer) == MPI_IN_PLACE && layout->reduces)
        buffer = call->args[layout->output.buffer];
    if (shim_pointer(buffer) == MPI_IN_PLACE || lacks_array(call, at))
        return;
    if (side.blocks == ONE || side.blocks == OWN) {
        Message block = block_at(call, at, side.blocks == OWN ? rank_in(comm) : 0, comm);
        block.buffer = shim_pointer(buffer);
        add_part(data, &block);
    } else {
        add_blocks(call, layout, at, buffer, count_blocks(layout, side.blocks, comm, is_input),
                   data);
    }
}

void shim_collective_input(Call *call, Data *data)
{
    find(call, true, data);
}

void shim_collective_output(Call *call, Data *data)
{
    find(call, false, data);
}

void shim_data_free(Data *data)
{
    free(data->rest);
}
