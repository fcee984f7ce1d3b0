/* Rank 1 waits outside MPI for something that rank 0 does after one-sided calls which need not
 * wait for rank 1. It polls for a file, sleeps at a gate, or blocks in opening a pipe. The calls:
 *
 * batch    an accumulate and a fetch
 * request  MPI_Raccumulate
 * flush    an accumulate and a local flush, which may wait
 */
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

static MPI_Win window;
static const long one = 1;

static void operate(const char *how, MPI_Request *request)
{
    static long fetched;
    if (strcmp(how, "request") == 0)
        MPI_Raccumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window, request);
    else
        MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window);
    if (strcmp(how, "batch") == 0)
        MPI_Fetch_and_op(&one, &fetched, MPI_LONG, 1, 0, MPI_SUM, window);
    else if (strcmp(how, "flush") == 0)
        MPI_Win_flush_local(1, window);
}

int main(int argc, char **argv)
{
    (void)argc;
    static long memory;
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
        MPI_Request request = MPI_REQUEST_NULL;
        operate(argv[2], &request);
        release(argv[1]);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock_all(window);
    } else {
        wait_outside(argv[1]);
    }
    MPI_Win_free(&window);
    say("has %ld", memory);
    return MPI_Finalize();
}
