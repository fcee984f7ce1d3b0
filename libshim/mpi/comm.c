#include "libshim/mpi/comm.h"

#include <stdlib.h>

Comm *shim_comm_lookup(MPI_Comm handle)
{
    Comm *comm = base_map_get(&shim_mpi.comms.by_handle, WORD(handle), 0);
    return comm ? shim_mpi.comms.recent = comm : &shim_mpi.comms.unknown;
}

Comm *shim_comm_numbered(uint32_t number)
{
    return base_map_get(&shim_mpi.comms.by_number, number, 0);
}

MPI_Comm shim_comm_any(void)
{
    const Comm *comm = shim_comm_numbered(COMM_ID_WORLD);
    for (size_t i = 0; !comm && i < shim_mpi.comms.by_handle.capacity; i++)
        comm = shim_mpi.comms.by_handle.entries[i].pointer;
    return comm ? comm->handle : MPI_COMM_NULL;
}

void shim_comm_drop_handler(Comm *comm)
{
    if (comm->has_handler)
        REAL(MPI_Errhandler_free)(&comm->handler);
    comm->has_handler = false;
}

void shim_comm_destroy(Comm *comm)
{
    if (shim_comm_numbered(comm->number) == comm)
        base_map_remove(&shim_mpi.comms.by_number, comm->number, 0);
    if (shim_mpi.comms.numbers_are_ours) {
        shim_mpi.comms.spare =
            base_reserve(shim_mpi.comms.spare, &shim_mpi.comms.spare_capacity,
                         shim_mpi.comms.spare_count + 1, sizeof *shim_mpi.comms.spare);
        shim_mpi.comms.spare[shim_mpi.comms.spare_count++] = comm->number;
    }
    shim_comm_drop_handler(comm);
    free(comm); /* NOLINT(clang-analyzer-unix.Malloc): `unknown` never runs out of references */
}

void shim_comm_forget(MPI_Comm handle)
{
    shim_mpi.comms.recent = &shim_mpi.comms.unknown;
    Comm *comm = base_map_remove(&shim_mpi.comms.by_handle, WORD(handle), 0);
    if (comm)
        shim_comm_release(comm);
}

Comm *shim_comm_add(MPI_Comm handle, uint32_t number)
{
    shim_comm_forget(handle);
    if (number == COMM_ID_NONE) {
        shim_mpi.comms.numbers_are_ours = true;
        number = shim_mpi.comms.spare_count ? shim_mpi.comms.spare[--shim_mpi.comms.spare_count]
                                            : shim_mpi.comms.next_number++;
    }
    Comm *comm = base_alloc(1, sizeof *comm);
    *comm = (Comm){.handle = handle, .number = number, .references = 1};
    base_map_put(&shim_mpi.comms.by_handle, WORD(handle), 0)->pointer = comm;
    base_map_put(&shim_mpi.comms.by_number, number, 0)->pointer = comm;
    return comm;
}
