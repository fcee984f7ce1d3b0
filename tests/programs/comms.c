/* A race on every kind of communicator. Each is freed, so handles are reused. */
#include "tests/programs/race.h"

static MPI_Comm comm;

static void race_and_free(int root, const char *name)
{
    race_on(comm, root, name);
    MPI_Comm_free(&comm);
}

static void copies(void)
{
    MPI_Comm_dup(WORLD, &comm);
    race_and_free(0, "race dup");

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    race_and_free(0, "race dup_with_info");

    MPI_Request request;
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    race_and_free(0, "race idup");
}

static void subsets(void)
{
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    race_and_free(2, "race split");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    race_and_free(0, "race split_type");

    MPI_Group world;
    MPI_Group shuffled;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 3, (int[]){2, 0, 1}, &shuffled);
    MPI_Comm_create(WORLD, shuffled, &comm);
    race_and_free(1, "race create");
    MPI_Comm_create_group(WORLD, shuffled, 5, &comm);
    race_and_free(1, "race create_group");
    MPI_Group_free(&shuffled);
    MPI_Group_free(&world);
}

static void topologies(void)
{
    MPI_Comm grid;
    MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){1, 0}, 0, &grid);
    race_on(grid, 0, "race cart");
    MPI_Cart_sub(grid, (int[]){1, 0}, &comm);
    MPI_Comm_free(&grid);
    race_and_free(0, "race cart_sub");

    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &comm);
    race_and_free(0, "race graph");
    const int one = 1;
    int next = (rank + 1) % size;
    int previous = (rank + 2) % size;
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm);
    race_and_free(0, "race dist_graph");
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0,
                                   &comm);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &previous, 1, MPI_INT, comm);
    say("neighbour: %d", previous);
    race_and_free(0, "race dist_graph_adjacent");
}

static void intercommunicators(void)
{
    MPI_Comm side;
    MPI_Comm bridge;
    MPI_Comm_split(WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 6, &bridge);
    race_on(bridge, 0, "race intercomm");
    int value = 40 + rank;
    MPI_Bcast(&value, 1, MPI_INT, (int[]){0, MPI_ROOT, MPI_PROC_NULL}[rank], bridge);
    say("across the bridge: %d", value);
    MPI_Comm_dup(bridge, &comm);
    race_and_free(0, "race intercomm dup");
    MPI_Intercomm_merge(bridge, rank == 0, &comm);
    race_and_free(2, "race merge");
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

/* A receive outlives its communicator's handle, which the next communicator may get. */
static void freed_while_pending(void)
{
    int values[2] = {0};
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Comm_dup(WORLD, &comm);
    steer_race();
    if (rank == 0) {
        for (int i = 0; i < 2; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[i]);
    } else {
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, comm);
        gate_open(0);
    }
    MPI_Barrier(WORLD);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    race_and_free(0, "race beside a freed communicator");
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        say_pair("race on a freed communicator", values[0], values[1]);
}

int main(void)
{
    steer_init();
    copies();
    subsets();
    topologies();
    intercommunicators();
    freed_while_pending();
    int value;
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    say("self: %d", value);
    return MPI_Finalize();
}
