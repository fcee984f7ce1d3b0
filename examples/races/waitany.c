/* A loop over MPI_Waitany unpacks by its own counter, as if requests completed in order.
 *
 * No receive has a wildcard, so no match differs. The twin unpacks the one that completed.
 */
#include "common.h"

enum { NEIGHBOURS = 2 };

static void gather_halos(void)
{
    int halos[NEIGHBOURS];
    bool arrived[NEIGHBOURS] = {false};
    MPI_Request requests[NEIGHBOURS];
    for (int i = 0; i < NEIGHBOURS; i++)
        MPI_Irecv(&halos[i], 1, MPI_INT, 1 + i, 0, WORLD, &requests[i]);
    for (int i = 0; i < NEIGHBOURS; i++) {
        int index;
        MPI_Waitany(NEIGHBOURS, requests, &index, MPI_STATUS_IGNORE);
        arrived[index] = true;
        int unpacked = fixed ? index : i;
        assert(arrived[unpacked] && halos[unpacked] == 1 + unpacked);
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 1 + NEIGHBOURS);
    if (rank == 0) {
        gather_halos();
    } else {
        if (rank == 2)
            work();
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
    return MPI_Finalize();
}
