#include "libshim/mpi/comm.h"

#include <stdlib.h>

#include "libbase/map.h"
#include "libshim/mpi/errors.h"
#include "libshim/mpi/world.h"

static Comm unknown = {.references = UINT64_MAX / 2};
static Map by_handle, by_number;

/* The numbers that were used and are free again, and the lowest never used. */
static uint32_t *spare;
static size_t spare_count, spare_capacity;
static uint32_t next_number = LOG_COMM_FIRST_CREATED;
static bool numbers_are_ours;

Comm *shim_recent_comm = &unknown;

Comm *shim_comm_lookup(MPI_Comm handle)
{
    Comm *comm = base_map_get(&by_handle, WORD(handle), 0);
    return comm ? shim_recent_comm = comm : &unknown;
}

Comm *shim_comm_numbered(uint32_t number)
{
    return base_map_get(&by_number, number, 0);
}

MPI_Comm shim_comm_any(void)
{
    const Comm *comm = shim_comm_numbered(LOG_COMM_WORLD);
    for (size_t i = 0; !comm && i < by_handle.capacity; i++)
        comm = by_handle.entries[i].pointer;
    return comm ? comm->handle : MPI_COMM_NULL;
}

void shim_comm_destroy(Comm *comm)
{
    if (shim_comm_numbered(comm->number) == comm)
        base_map_remove(&by_number, comm->number, 0);
    if (numbers_are_ours) {
        spare = base_reserve(spare, &spare_capacity, spare_count + 1, sizeof *spare);
        spare[spare_count++] = comm->number;
    }
    shim_errors_drop(comm);
    free(comm); /* NOLINT(clang-analyzer-unix.Malloc): `unknown` never runs out of references */
}

static void forget(MPI_Comm handle)
{
    shim_recent_comm = &unknown;
    Comm *comm = base_map_remove(&by_handle, WORD(handle), 0);
    if (comm)
        shim_comm_release(comm);
}

static Comm *add(MPI_Comm handle, uint32_t number)
{
    forget(handle);
    if (number == LOG_COMM_NONE) {
        numbers_are_ours = true;
        number = spare_count ? spare[--spare_count] : next_number++;
    }
    Comm *comm = base_alloc(1, sizeof *comm);
    *comm = (Comm){.handle = handle, .number = number, .references = 1};
    base_map_put(&by_handle, WORD(handle), 0)->pointer = comm;
    base_map_put(&by_number, number, 0)->pointer = comm;
    return comm;
}

void shim_comm_add_predefined(void)
{
    shim_errors_adopt_predefined(add(MPI_COMM_WORLD, LOG_COMM_WORLD));
    shim_errors_adopt_predefined(add(MPI_COMM_SELF, LOG_COMM_SELF));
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
    REAL(MPI_Group_translate_ranks)(group, size, own, shim_world.group, ranks);
    REAL(MPI_Group_free)(&group);
    free(own);

    uint64_t hash = 0;
    for (int i = 0; i < size; i++) {
        ranks[i] = ranks[i] == MPI_UNDEFINED ? LOG_PROC_NULL : ranks[i];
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
    Comm *comm = add(pointed_to(call), number);

    /* A duplicate that is still being made cannot be asked anything. */
    bool ready = !from || !(shim_traits[call->id] & TRAIT_REQUEST);
    shim_errors_adopt(comm, parent, ready);
    Members members = members_of(ready ? comm->handle : HANDLE(MPI_Comm, *from));
    for (int i = 0; i < members.sizes[0] + members.sizes[1]; i++)
        comm->has_strangers |= members.ranks[i] == LOG_PROC_NULL;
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
        forget(handle);
    shim_comm_release(comm);
    return result;
}
