/* What the racy examples share. Each has a bug that needs a slow rank or thread to overtake a quick
 * one, and runs its corrected twin if it is given the argument "fixed". */
#ifndef EXAMPLES_RACES_COMMON_H
#define EXAMPLES_RACES_COMMON_H

#include <assert.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { WORK_MICROSECONDS = 60000 };

static int rank, size;
static bool fixed;

static inline void start(int argc, char **argv, int ranks)
{
#if defined(_OPENMP) || defined(HAS_THREADS)
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    fixed = argc == 2 && strcmp(argv[1], "fixed") == 0;
    if (size != ranks || argc != 1 + fixed) {
        if (rank == 0)
            fprintf(stderr, "usage: mpiexec -n %d %s [fixed]\n", ranks, argv[0]);
        MPI_Finalize();
        exit(2);
    }
    MPI_Barrier(WORLD);
}

/* Stands for the computation that hides the bug. */
static inline void work(void)
{
    usleep(WORK_MICROSECONDS);
}

#endif
