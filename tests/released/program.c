/* The program of the records in this folder, on 3 ranks. Its MPI calls must never change.
 *
 * It prints what no other run would: a time, and a digest of its arrivals and failed polls. With an
 * argument, rank 0 then crashes.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MESSAGES = 3000, TAGS = 5 };

static unsigned long collect(MPI_Comm comm)
{
    unsigned long digest = 0;
    int values[2];
    MPI_Request requests[2];
    MPI_Status status;
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[i]);
    for (int left = 2 * MESSAGES, index, done; left > 0; left -= done) {
        MPI_Testany(2, requests, &index, &done, &status);
        digest = 31 * digest + (done ? (unsigned)(status.MPI_SOURCE + 3 * values[index]) : 1);
        if (done && left > 2)
            MPI_Irecv(&values[index], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
                      &requests[index]);
    }
    MPI_Irecv(values, 1, MPI_INT, MPI_ANY_SOURCE, TAGS, comm, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, &status);
    return digest;
}

/* The tags cannot be predicted, so the later sends are folded. */
static void produce(MPI_Comm comm, int root)
{
    unsigned state = 1;
    for (int i = 0; i < MESSAGES; i++) {
        state = state * 1103515245 + 12345;
        MPI_Send(&i, 1, MPI_INT, root, (int)(state >> 16) % TAGS, comm);
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Comm reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    if (rank == 0) {
        unsigned long digest = collect(reversed);
        printf("digest %lx at %a\n", digest, MPI_Wtime());
        fflush(stdout);
        if (argc > 1)
            abort();
    } else {
        produce(reversed, 2);
    }
    double sum = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, reversed);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return 0;
}
