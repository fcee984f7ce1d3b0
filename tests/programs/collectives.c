/* Collectives of every layout. Whatever one neither reads nor writes varies with the timing. Under
 * timing 1, so does the last number that rank 1 gives to the one that COLLECTIVES_VARY names. */
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

enum { ROOM = 8 };

static int in[ROOM], out[ROOM];

/* `used` has a digit 1 for each number that the collective reads. */
static void begin(const char *name, const char *used)
{
    const char *chosen = getenv("COLLECTIVES_VARY");
    for (int i = 0; i < ROOM; i++) {
        in[i] = i < (int)strlen(used) && used[i] == '1' ? 10 * rank + i : -timing;
        out[i] = -timing;
    }
    if (chosen && strcmp(chosen, name) == 0 && rank == 1)
        in[strlen(used) - 1] += timing;
}

static void within_group(void)
{
    const int counts[] = {1, 2};
    const int own[] = {counts[rank], counts[rank]};
    const int places[] = {4, 1};
    const int bytes[] = {4 * sizeof(int), sizeof(int)};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Request request;
    begin("MPI_Bcast", rank ? "11" : "");
    MPI_Bcast(in, 2, MPI_INT, 1, WORLD);
    begin("MPI_Gather", "11");
    MPI_Gather(in, 2, MPI_INT, out, rank ? -1 : 2, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    begin("MPI_Gatherv", rank ? "11" : "1");
    MPI_Gatherv(in, counts[rank], MPI_INT, out, rank ? NULL : counts, rank ? NULL : places, MPI_INT,
                0, WORLD);
    begin("MPI_Scatterv", rank ? "01101" : "");
    MPI_Scatterv(in, counts, places, MPI_INT, rank ? MPI_IN_PLACE : out, 1, MPI_INT, 1, WORLD);
    begin("MPI_Allgather", rank ? "01" : "1");
    MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, in, 1, MPI_INT, WORLD);
    begin("MPI_Ialltoallw", "01101");
    MPI_Ialltoallw(in, counts, bytes, types, out, own, bytes, types, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    begin("MPI_Reduce_scatter_block", "1111");
    MPI_Reduce_scatter_block(MPI_IN_PLACE, in, 2, MPI_INT, MPI_MAX, WORLD);
#if HAS_LARGE_COUNTS
    begin("MPI_Allgatherv_c", rank ? "11" : "1");
    MPI_Allgatherv_c(in, counts[rank], MPI_INT, out, (MPI_Count[]){1, 2}, (MPI_Aint[]){4, 1},
                     MPI_INT, WORLD);
#endif
#if HAS_MPI_4
    MPI_Allreduce_init(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    begin("MPI_Allreduce_init", "11");
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
#endif
}

static void between_groups(void)
{
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
    begin("MPI_Neighbor_alltoall", rank ? "1" : "01");
    MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, line);

    MPI_Comm inter;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter);
    begin("MPI_Reduce", rank ? "11" : "");
    MPI_Reduce(in, out, 2, MPI_INT, MPI_SUM, rank ? 0 : MPI_ROOT, inter);
    say("reduced %d", rank ? 0 : out[1]);
}

int main(void)
{
    steer_init();
    REQUIRE(size == 2);
    within_group();
    between_groups();
    return MPI_Finalize();
}
