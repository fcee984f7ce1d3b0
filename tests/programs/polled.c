/* Rank 0 polls its own window until the others have each added to it, as a coarray image waits for
 * an event. Which of them comes first, and how long rank 0 polls, depends on the timing.
 *
 * polled [multiple | once]: with `once`, rank 0 looks only when both have added. */
#include <string.h>
#include <unistd.h>

#include "tests/programs/race.h"

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int level = strcmp(mode, "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    steer_start(WORLD);
    volatile int *count;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &count, &window);
    *count = 0;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    MPI_Barrier(WORLD);
    if (rank > 0) {
        int before;
        sleep_ms(rank == 1 + timing ? 5 : 200 + 100 * timing);
        if (rank != 1 + timing)
            gate_wait(0);
        MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        gate_open(0);
        say("race rank %d comes after %d", rank, before);
        if (strcmp(mode, "once") == 0)
            receive_int(0, 0, WORLD);
    } else if (strcmp(mode, "once") == 0) {
        MPI_Ssend(&rank, 1, MPI_INT, 1, 0, WORLD);
        MPI_Ssend(&rank, 1, MPI_INT, 2, 0, WORLD);
        MPI_Win_sync(window);
        say("sees %d", *count);
    }
    while (rank == 0 && *count < 2) {
        usleep(1000);
        MPI_Win_flush(0, window);
        MPI_Win_flush_local_all(window);
        MPI_Win_sync(window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
