/* Rank 0 polls its own window until the others have each added to it, as a coarray image waits for
 * an event. Which of them comes first, and how long rank 0 polls, depends on the timing. With an
 * argument, it pauses between MPI_Win_sync and the load, so that changes come there. */
#include <unistd.h>

#include "tests/programs/race.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    steer_start(WORLD);
    useconds_t pause = argc > 1 ? 50000 : 0;
    volatile int *count;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &count, &window);
    *count = 0;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    MPI_Barrier(WORLD);
    if (rank > 0) {
        int before;
        sleep_ms(rank == 1 + timing ? 5 : 200 + 100 * timing);
        MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        say("race rank %d comes after %d", rank, before);
    }
    while (rank == 0 && *count < 2) {
        usleep(1000);
        MPI_Win_flush(0, window);
        MPI_Win_flush_local_all(window);
        MPI_Win_sync(window);
        usleep(pause);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
