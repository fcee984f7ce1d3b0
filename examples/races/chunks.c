/* The row on the rank's edge goes into a buffer that each thread has for itself, and the main
 * thread sends its own. Under a dynamic schedule, the first row need not be the main thread's.
 *
 * The twin has a static schedule.
 */
#include "common.h"

#include <omp.h>

enum { ROWS = 16, COLUMNS = 8 };

static double grid[ROWS][COLUMNS];
static double edge[COLUMNS];
#pragma omp threadprivate(edge)

static void update(int row)
{
    for (int column = 0; column < COLUMNS; column++)
        grid[row][column] = row + 1;
    if (row == 0)
        memcpy(edge, grid[row], sizeof edge);
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    omp_set_schedule(fixed ? omp_sched_static : omp_sched_dynamic, 4);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() > 0)
            work(); /* such as setting up its tables */
#pragma omp for schedule(runtime)
        for (int row = 0; row < ROWS; row++)
            update(row);
    }
    double ghost[COLUMNS];
    MPI_Sendrecv(edge, COLUMNS, MPI_DOUBLE, 1 - rank, 0, ghost, COLUMNS, MPI_DOUBLE, 1 - rank, 0,
                 WORLD, MPI_STATUS_IGNORE);
    assert(ghost[0] == 1);
    return MPI_Finalize();
}
