/* Reads its inputs, and hands what it read to a library of its own, which may crash.
 * With -DLIBRARY, this file is that library. */
#include <stdio.h>
#include <stdlib.h>

int scale(int value, int crashes);

#ifdef LIBRARY

int scale(int value, int crashes)
{
    if (crashes)
        *(volatile int *)NULL = value; /* the crash */
    return 2 * value;
}

#else

#include <mpi.h>

static int read_number(const char *path)
{
    char line[32] = "-1";
    FILE *in = fopen(path, "r");
    if (in && fgets(line, sizeof line, in))
        fclose(in);
    return atoi(line);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = read_number("small") + read_number("data/large");
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    value = scale(value, argc > 1 && rank == 1); /* the call */
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("result %d\n", value);
    MPI_Finalize();
    return 0;
}

#endif
