/* Prints the processor time of one rdtsc, in nanoseconds. Run it only plainly or recorded. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

enum { READS = 5000000 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    clock_t start = clock();
    for (int i = 0; i < READS; i++)
        __rdtsc();
    printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / READS);
    return MPI_Finalize();
}
