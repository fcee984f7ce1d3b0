/* Crashes in a function that has been inlined. */
#include <mpi.h>
#include <stddef.h>

static inline __attribute__((always_inline)) void inner(volatile int *place)
{
    *place = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int *volatile nowhere = NULL;
    inner(nowhere);
    return MPI_Finalize();
}
