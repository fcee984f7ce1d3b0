/* A length and a body are both received from any source, and come from different ranks.
 *
 * The twin takes the body from the rank that sent the length.
 */
#include "common.h"

enum { TAG_LENGTH, TAG_BODY, MAX_LENGTH = 8 };

static void collect(void)
{
    int length;
    int body[MAX_LENGTH] = {0};
    MPI_Status status;
    MPI_Recv(&length, 1, MPI_INT, MPI_ANY_SOURCE, TAG_LENGTH, WORLD, &status);
    int source = fixed ? status.MPI_SOURCE : MPI_ANY_SOURCE;
    MPI_Recv(body, MAX_LENGTH, MPI_INT, source, TAG_BODY, WORLD, MPI_STATUS_IGNORE);
    assert(body[length - 1] == length);
}

static void contribute(int length)
{
    int body[MAX_LENGTH] = {0};
    body[length - 1] = length;
    MPI_Send(&length, 1, MPI_INT, 0, TAG_LENGTH, WORLD);
    MPI_Send(body, length, MPI_INT, 0, TAG_BODY, WORLD);
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    if (rank == 0) {
        for (int i = 1; i < size; i++)
            collect();
    } else {
        if (rank == 2)
            work();
        contribute(2 * rank);
    }
    return MPI_Finalize();
}
