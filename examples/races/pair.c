/* A failure that needs two particular matches, on two ranks that never talk to each other.
 *
 * Ranks 0 and 1 each give a block to the first rank that bids. The slow bidder has room for only
 * one, so it fails if it wins both. In the twin it has room for both.
 */
#include "common.h"

enum { OWNERS = 2, SLOW_BIDDER = 3 };

static void offer(void)
{
    int winner = -1;
    for (int bids = OWNERS; bids < size; bids++) {
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        if (winner < 0)
            winner = status.MPI_SOURCE;
    }
    for (int bidder = OWNERS; bidder < size; bidder++)
        MPI_Send(&winner, 1, MPI_INT, bidder, 0, WORLD);
}

static void bid(int room)
{
    for (int owner = 0; owner < OWNERS; owner++)
        MPI_Send(NULL, 0, MPI_INT, owner, 0, WORLD);
    for (int owner = 0; owner < OWNERS; owner++) {
        int winner;
        MPI_Recv(&winner, 1, MPI_INT, owner, 0, WORLD, MPI_STATUS_IGNORE);
        room -= winner == rank;
        assert(room >= 0);
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 4);
    if (rank < OWNERS) {
        offer();
    } else if (rank == SLOW_BIDDER) {
        work();
        bid(fixed ? OWNERS : 1);
    } else {
        bid(OWNERS);
    }
    return MPI_Finalize();
}
