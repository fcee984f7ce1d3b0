#include "libshim/mpi/comm_calls.h"

#include <stdlib.h>

#include "libshim/mpi/errors.h"

void shim_comm_add_predefined(void)
{
    shim_errors_adopt_predefined(shim_comm_add(MPI_COMM_WORLD, COMM_ID_WORLD));
    shim_errors_adopt_predefined(shim_comm_add(MPI_COMM_SELF, COMM_ID_SELF));
}

int shim_comm_forward(Call *call)
{
    static const char hint[] = "mpi_assert_allow_overtaking";
    Word *argument = shim_call_arg(call, 'i');
    MPI_Info info = argument ? HANDLE(MPI_Info, *argument) : MPI_INFO_NULL;
    int length;
    int present = false;
    if (info && info != MPI_INFO_NULL)
        REAL_WORDS(MPI_Info_get_valuelen, WORD(info), (Word)hint, (Word)&length, (Word)&present);
    if (!present)
        return shim_forward_unlocked(call);

    Call changed = *call;
    REAL(MPI_Info_dup)(info, &info);
    REAL(MPI_Info_delete)(info, hint);
    *shim_call_arg(&changed, 'i') = WORD(info);
    int result = shim_forward_unlocked(&changed);
    REAL(MPI_Info_free)(&info);
    return result;
}

static MPI_Comm pointed_to(Call *call)
{
    const MPI_Comm *handle = shim_pointer(*shim_call_arg(call, 'C'));
    return handle ? *handle : MPI_COMM_NULL;
}

bool shim_comm_was_made(Call *call)
{
    return pointed_to(call) != MPI_COMM_NULL;
}

/* World ranks: the local group, then the remote one. */
typedef struct {
    int *ranks;
    int sizes[2];
    uint32_t hash; /* the same on both sides of an intercommunicator */
} Members;

static void add_group(Members *members, MPI_Group group, int side)
{
    int size;
    REAL(MPI_Group_size)(group, &size);
    int *own = base_alloc((size_t)size, sizeof *own);
    for (int i = 0; i < size; i++)
        own[i] = i;
    members->ranks =
        base_resize(members->ranks, (size_t)members->sizes[0] + (size_t)size, sizeof(int));
    int *ranks = members->ranks + members->sizes[0];
    REAL(MPI_Group_translate_ranks)(group, size, own, shim_mpi.world.group, ranks);
    REAL(MPI_Group_free)(&group);
    free(own);

    uint64_t hash = 0;
    for (int i = 0; i < size; i++) {
        ranks[i] = ranks[i] == MPI_UNDEFINED ? PEER_PROC_NULL : ranks[i];
        hash = base_hash(hash + 1, (uint64_t)ranks[i]);
    }
    members->hash += (uint32_t)hash;
    members->sizes[side] = size;
}

static Members members_of(MPI_Comm handle)
{
    Members members = {0};
    MPI_Group group;
    int is_inter;
    REAL(MPI_Comm_group)(handle, &group);
    add_group(&members, group, 0);
    REAL(MPI_Comm_test_inter)(handle, &is_inter);
    if (is_inter) {
        REAL(MPI_Comm_remote_group)(handle, &group);
        add_group(&members, group, 1);
    }
    return members;
}

static void log_members(Call *call, const Members *members, void (*log)(Call *, Event))
{
    const int *ranks = members->ranks;
    int total = members->sizes[0] + members->sizes[1];
    for (int at = 0, count; at < total; at += count) {
        int stride = at + 1 < total ? ranks[at + 1] - ranks[at] : 0;
        count = 1;
        while (at + count < total && ranks[at + count] - ranks[at + count - 1] == stride)
            count++;
        log(call, (Event){.kind = EVENT_MEMBERS,
                          .call = call->id,
                          .peer = ranks[at],
                          .tag = stride,
                          .index = count});
    }
}

void shim_comm_adopt(Call *call, uint32_t number, void (*log)(Call *, Event))
{
    const Word *from = shim_call_arg(call, 'c');
    Comm *parent = from ? shim_comm(HANDLE(MPI_Comm, *from)) : NULL;
    Comm *comm = shim_comm_add(pointed_to(call), number);

    /* A duplicate that is still being made cannot be asked anything. */
    bool ready = !from || !(shim_binding->traits[call->id] & TRAIT_REQUEST);
    shim_errors_adopt(comm, parent, ready);
    Members members = members_of(ready ? comm->handle : HANDLE(MPI_Comm, *from));
    for (int i = 0; i < members.sizes[0] + members.sizes[1]; i++)
        comm->has_outsiders |= members.ranks[i] == PEER_PROC_NULL;
    bool has_parent = parent && format_call_info(call->id)->shape == SHAPE_COMM_CREATE;
    log(call, (Event){.kind = EVENT_COMM,
                      .call = call->id,
                      .comm = comm->number,
                      .peer = members.sizes[0],
                      .tag = members.sizes[1],
                      .index = has_parent ? (int32_t)parent->number : 0,
                      .bytes = has_parent && parent->number ? 0 : members.hash});
    log_members(call, &members, log);
    free(members.ranks);
}

/* Attribute callbacks still use the communicator while it is being freed; and once it is, another
 * thread may be given its handle. */
int shim_comm_free(Call *call)
{
    MPI_Comm handle = pointed_to(call);
    Comm *comm = shim_comm(handle);
    comm->references++;
    int result = shim_forward_unlocked(call);
    if (result == MPI_SUCCESS && shim_comm(handle) == comm)
        shim_comm_forget(handle);
    shim_comm_release(comm);
    return result;
}

/* MPICH's MPI_Comm_disconnect waits until the last request is freed. Its releases that have the
 * plural forms of MPI_Request_get_status are taken to do so. */
const Comm *shim_comm_awaited(Call *call)
{
#ifdef OPEN_MPI
    bool waits = false;
#else
    bool waits = shim_binding->real[CALL_MPI_Request_get_status_any];
#endif
    return waits && call->id == CALL_MPI_Comm_disconnect ? shim_comm(pointed_to(call)) : NULL;
}
