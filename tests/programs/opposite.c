/* Rank 1 sends two messages with one tag on one communicator. Under timing 0 rank 0 sees the second
 * first, and only their ids tell the two orders apart. */
#include "tests/programs/race.h"

enum { TAG_DATA = 7, TAG_READY };
enum { GATE_LOOKED, GATE_MATCHED };

static void observe(void)
{
    int values[2];
    MPI_Request requests[2];
    MPI_Irecv(&values[1], 1, MPI_INT, MPI_ANY_SOURCE, TAG_DATA, WORLD, &requests[1]);
    MPI_Irecv(&values[0], 1, MPI_INT, MPI_ANY_SOURCE, TAG_DATA, WORLD, &requests[0]);
    receive_int(2, TAG_READY, WORLD);
    for (int i = 0; i < 2; i++) {
        int which;
        MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
        gate_open(GATE_LOOKED);
        say("race message %d", values[which]);
    }
}

int main(void)
{
    steer_init();
    if (rank == 0) {
        observe();
    } else if (rank == 1) {
        for (int message = 0; message < 2; message++) {
            if (message == 1 && timing == 1)
                gate_wait(GATE_LOOKED);
            MPI_Ssend(&message, 1, MPI_INT, 0, TAG_DATA, WORLD);
        }
        gate_open(GATE_MATCHED);
    } else {
        if (timing == 0)
            gate_wait(GATE_MATCHED);
        send_int(0, 0, TAG_READY, WORLD);
    }
    return MPI_Finalize();
}
