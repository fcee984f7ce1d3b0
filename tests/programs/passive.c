/* Rank 1 waits outside MPI for something that rank 0 does after one-sided calls which need not
 * wait for rank 1. It polls for a file, sleeps at a gate, or blocks in opening a pipe. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/race.h"

static void wait_outside(const char *how)
{
    if (strcmp(how, "gate") == 0)
        gate_wait(0);
    else if (strcmp(how, "pipe") == 0)
        close(open("pipe", O_RDONLY));
    else
        while (access("flag", F_OK) != 0)
            continue;
}

static void release(const char *how)
{
    if (strcmp(how, "gate") == 0)
        gate_open(0);
    else
        close(open(strcmp(how, "pipe") == 0 ? "pipe" : "flag", O_WRONLY | O_CREAT, 0666));
}

int main(int argc, char **argv)
{
    (void)argc;
    static long memory, one = 1;
    MPI_Win window;
    steer_init();
    steer_round();
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) {
        MPI_Win_lock_all(0, window);
        MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window);
        MPI_Win_flush(1, window);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        sleep_ms(100);
        MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window);
        release(argv[1]);
        MPI_Win_unlock_all(window);
    } else {
        wait_outside(argv[1]);
    }
    MPI_Win_free(&window);
    say("has %ld", memory);
    return MPI_Finalize();
}
