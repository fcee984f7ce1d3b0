/* Threads count the particles that leave the rank with an unguarded `leaving++`. Few do, so two
 * threads hardly ever count at once; but then one is lost.
 *
 * The twin counts atomically.
 */
#include "common.h"

enum { BLOCKS = 2, PER_BLOCK = 100 };

static double position[BLOCKS][PER_BLOCK];
static int leaving;

static void push(int block)
{
    for (int i = 0; i < PER_BLOCK; i++) {
        position[block][i] += 1;
        if (position[block][i] < PER_BLOCK)
            continue;
        if (fixed) {
#pragma omp atomic
            leaving++;
        } else {
            leaving++;
        }
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    for (int block = 0; block < BLOCKS; block++)
        for (int i = 0; i < PER_BLOCK; i++)
            position[block][i] = i;
#pragma omp parallel for num_threads(2) schedule(static)
    for (int block = 0; block < BLOCKS; block++) {
        if (block > 0)
            work(); /* its forces take longer */
        push(block);
    }
    int total;
    MPI_Allreduce(&leaving, &total, 1, MPI_INT, MPI_SUM, WORLD);
    assert(total == size * BLOCKS);
    return MPI_Finalize();
}
