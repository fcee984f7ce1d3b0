/* backward STEPS MEGABYTES: a Jacobi solver that is all in one function, for bench/backward.py. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif

enum { WIDTH = 1024 };

volatile long early;

APART static double sweep(double *restrict to, const double *restrict from, long cells)
{
    for (long i = WIDTH; i < cells - WIDTH; i++)
        to[i] = 0.25 * (from[i - 1] + from[i + 1] + from[i - WIDTH] + from[i + WIDTH]) + 1e-3;
    return to[cells / 2];
}

APART static void finished(double result)
{
    printf("%g\n", result);
}

APART static void solve(double *one, double *other, long cells, long steps)
{
    double sum = 0;
    for (long step = 0; step < steps; step++) {
        for (int i = 0; i < 4; i++) {
            sum += sweep(one, other, cells);
            sum += sweep(other, one, cells);
        }
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    finished(sum);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    long cells = (atol(argv[2]) << 20) / (2 * sizeof(double));
    double *grids = calloc(2 * cells, sizeof *grids);
    early = 1;
    double began = MPI_Wtime();
    solve(grids, grids + cells, cells, atol(argv[1]));
    printf("%f\n", MPI_Wtime() - began);
    free(grids);
    MPI_Finalize();
    return 0;
}
