/* Writes a small record and trace that claim to be of a long run:
 *
 *     oversized RANKS CALLS EVENTS DIR
 *
 * The record says that each rank made CALLS calls, and the trace has two that took EVENTS each.
 */
#include <stdlib.h>

#include "tests/analysis/synthetic.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        base_fatal("usage: oversized RANKS CALLS EVENTS DIR");
    int size = (int)strtol(argv[1], NULL, 10);
    SyntheticClaims claims = {strtoull(argv[2], NULL, 10), (uint32_t)strtoul(argv[3], NULL, 10)};
    Synthetic *run = synthetic_open_claiming(size, argv[4], claims);
    for (int rank = 0; rank < size; rank++) {
        synthetic_call(run, rank, CALL_MPI_Init, __LINE__);
        synthetic_call(run, rank, CALL_MPI_Finalize, __LINE__);
    }
    synthetic_close(run);
    return 0;
}
