/* Consecutive rounds of a sparse exchange (Issend, Iprobe, Ibarrier) take each other's messages.
 *
 * A rank that sees the barrier complete starts the next round while another is still probing in
 * this one. The twin alternates between two tags.
 */
#include "common.h"

enum { ROUNDS = 3, POLL_MICROSECONDS = 100 };

static void exchange(int round)
{
    int tag = fixed ? round % 2 : 0;
    MPI_Request request;
    MPI_Issend(&round, 1, MPI_INT, (rank + 1) % size, tag, WORLD, &request);
    for (bool in_barrier = false;; usleep(POLL_MICROSECONDS)) {
        int found;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, tag, WORLD, &found, &status);
        if (found) {
            int sent_in;
            MPI_Recv(&sent_in, 1, MPI_INT, status.MPI_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
            assert(sent_in == round);
        }
        int done;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done && in_barrier)
            return;
        if (done) {
            MPI_Ibarrier(WORLD, &request);
            in_barrier = true;
        }
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    for (int round = 0; round < ROUNDS; round++) {
        if (round > 0)
            work();
        exchange(round);
    }
    return MPI_Finalize();
}
