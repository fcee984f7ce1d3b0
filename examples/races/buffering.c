/* Two ranks send before they receive, which works only while MPI buffers the messages.
 *
 * It takes `mpirr hunt --unbuffered` to find. The twin uses MPI_Sendrecv.
 */
#include "common.h"

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    int other = 1 - rank;
    int theirs;
    if (fixed) {
        MPI_Sendrecv(&rank, 1, MPI_INT, other, 0, &theirs, 1, MPI_INT, other, 0, WORLD,
                     MPI_STATUS_IGNORE);
    } else {
        MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
        MPI_Recv(&theirs, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    }
    assert(theirs == other);
    return MPI_Finalize();
}
