/* A probe for sizes names no tag, and catches the data of a rank that is a step ahead.
 *
 * The twin probes for the sizes' tag.
 */
#include "common.h"

enum { TAG_SIZE, TAG_DATA, ITEMS = 4 };

static void collect(void)
{
    int counts[3];
    for (int i = 1; i < size; i++) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, fixed ? TAG_SIZE : MPI_ANY_TAG, WORLD, &status);
        MPI_Recv(&counts[status.MPI_SOURCE], 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD,
                 MPI_STATUS_IGNORE);
    }
    for (int source = 1; source < size; source++) {
        int items[ITEMS];
        MPI_Recv(items, counts[source], MPI_INT, source, TAG_DATA, WORLD, MPI_STATUS_IGNORE);
    }
}

static void contribute(void)
{
    int count = ITEMS;
    int items[ITEMS] = {rank};
    MPI_Send(&count, 1, MPI_INT, 0, TAG_SIZE, WORLD);
    work();
    MPI_Send(items, count, MPI_INT, 0, TAG_DATA, WORLD);
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    if (rank == 0)
        collect();
    else
        contribute();
    return MPI_Finalize();
}
