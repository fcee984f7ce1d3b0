/* A chain of ranks makes particles and hands them down to rank 0, which adds up their mass by cell.
 * Rank 0 crashes, though the mistake is made by rank 2. docs/tutorial.md finds it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 2000, PER_RANK = 8, CELLS = 64 };

typedef struct {
    double mass;
    int cell;
} Particle;

static double density[CELLS];

static void make_particles(Particle *own, int rank, int step)
{
    for (int i = 0; i < PER_RANK; i++) {
        double gap = 8 * (step - 3000 * (rank - 2) - 1500) + i - 5; /* to the nearest neighbour */
        double position = (gap < 0 ? -gap : gap) / gap * 0.01 * (i + rank) + 0.5;
        own[i].mass = 1;
        own[i].cell = (int)(position * CELLS);
    }
}

static void deposit(const Particle *batch, int count)
{
    for (int i = 0; i < count; i++)
        density[batch[i].cell] += batch[i].mass;
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int arriving = (size - 1 - rank) * PER_RANK;
    int bytes = arriving * (int)sizeof(Particle);
    Particle *inbox = calloc((size_t)size * PER_RANK, sizeof *inbox);
    Particle *batch = calloc((size_t)size * PER_RANK, sizeof *batch);

    for (int step = 0; step < STEPS; step++) {
        if (rank < size - 1)
            MPI_Recv(inbox, bytes, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) {
            deposit(inbox, arriving);
            continue;
        }
        make_particles(batch, rank, step);
        memcpy(batch + PER_RANK, inbox, (size_t)bytes);
        MPI_Send(batch, bytes + PER_RANK * (int)sizeof(Particle), MPI_BYTE, rank - 1, 0,
                 MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("the middle cell has mass %g\n", density[CELLS / 2 + 1]);
    free(inbox);
    free(batch);
    MPI_Finalize();
    return 0;
}
