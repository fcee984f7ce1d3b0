/* Workers take samples, and rank 0 adds them up in a histogram. Now and then it crashes:
 * docs/tutorial.md finds out why.
 *
 *   mpiexec -n 4 ./histogram
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BINS = 16, SAMPLES = 20, TAG = 0 };

static long *histogram;

static void work(int rank)
{
    for (long sample = 0; sample < SAMPLES; sample++) {
        usleep(2000 + 370 * rank); /* the measurement */
        long bin = (rank + sample) % BINS;
        long weight = 1000000000 + sample;
        MPI_Send(&bin, 1, MPI_LONG, 0, TAG, MPI_COMM_WORLD);
        MPI_Send(&weight, 1, MPI_LONG, 0, TAG, MPI_COMM_WORLD);
    }
}

static void add_sample(long bin, long weight)
{
    histogram[bin] += weight;
}

static void collect(int workers)
{
    long bin;
    long weight;
    for (int i = 0; i < workers * SAMPLES; i++) {
        MPI_Recv(&bin, 1, MPI_LONG, MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&weight, 1, MPI_LONG, MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        add_sample(bin, weight);
    }
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        histogram = calloc(BINS, sizeof *histogram);
        collect(size - 1);
        long total = 0;
        for (int bin = 0; bin < BINS; bin++)
            total += histogram[bin];
        printf("total weight %ld\n", total);
        free(histogram);
    } else {
        work(rank);
    }
    MPI_Finalize();
    return 0;
}
