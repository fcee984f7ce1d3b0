/* One task applies the boundary condition and a later one packs the boundary, but its `depend`
 * clause names the wrong array.
 *
 * The twin names the field.
 */
#include "common.h"

enum { CELLS = 8 };

static double field[CELLS], packed[CELLS];
double *source;

static void apply_boundary(void)
{
    for (int i = 0; i < CELLS; i++)
        field[i] = 1;
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    source = fixed ? field : packed;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task depend(out : field[0])
        apply_boundary();
        work(); /* on the interior */
#pragma omp task depend(in : source[0])
        memcpy(packed, field, sizeof packed);
    }
    double ghost[CELLS];
    MPI_Sendrecv(packed, CELLS, MPI_DOUBLE, 1 - rank, 0, ghost, CELLS, MPI_DOUBLE, 1 - rank, 0,
                 WORLD, MPI_STATUS_IGNORE);
    assert(ghost[0] == 1);
    return MPI_Finalize();
}
