/* A server answers one request for each client in each phase, and then waits for a reduction.
 *
 * A client that is a phase ahead uses up another's turn. That one never gets its reply, and so
 * never joins the reduction. The twin gives each phase a tag of its own.
 */
#include "common.h"

enum { PHASES = 2, TAG_REPLY = PHASES };

static int request_tag(int phase)
{
    return fixed ? phase : 0;
}

static void serve(void)
{
    for (int phase = 0; phase < PHASES; phase++) {
        for (int served = 1; served < size; served++) {
            MPI_Status status;
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, request_tag(phase), WORLD, &status);
            MPI_Send(&served, 1, MPI_INT, status.MPI_SOURCE, TAG_REPLY, WORLD);
        }
        int total = 0;
        MPI_Request reduction;
        MPI_Ireduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, 0, WORLD, &reduction);
        MPI_Wait(&reduction, MPI_STATUS_IGNORE);
    }
}

static void ask(void)
{
    int shares[PHASES];
    MPI_Request reductions[PHASES];
    MPI_Status statuses[PHASES];
    for (int phase = 0; phase < PHASES; phase++) {
        if (phase > 0)
            work();
        MPI_Send(NULL, 0, MPI_INT, 0, request_tag(phase), WORLD);
        MPI_Recv(&shares[phase], 1, MPI_INT, 0, TAG_REPLY, WORLD, MPI_STATUS_IGNORE);
        MPI_Ireduce(&shares[phase], NULL, 1, MPI_INT, MPI_SUM, 0, WORLD, &reductions[phase]);
    }
    MPI_Waitall(PHASES, reductions, statuses);
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    if (rank == 0)
        serve();
    else
        ask();
    return MPI_Finalize();
}
