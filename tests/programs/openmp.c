/* Two OpenMP threads of rank 0 receive from rank 1, in the manner that the argument names.
 *
 *   race        at once, under MPI_THREAD_MULTIPLE
 *   single      whichever comes first to a single region does it all, under MPI_THREAD_MULTIPLE
 *   critical    in a critical section, under MPI_THREAD_SERIALIZED
 *
 * The thread whose number is the timing comes first.
 */
#include <omp.h>
#include <string.h>

#include "tests/programs/race.h"

enum { GATE_SECOND_THREAD = 1 };

static int receive_first(void)
{
    int got = receive_int(MPI_ANY_SOURCE, 0, WORLD);
    gate_open(GATE_SECOND_THREAD);
    return got;
}

static int receive_both(void)
{
    gate_open(GATE_SECOND_THREAD);
    return receive_first() + receive_first();
}

static int receive_in_thread(const char *manner)
{
    int got = -1;
    if (omp_get_thread_num() != timing)
        gate_wait(GATE_SECOND_THREAD);
    if (strcmp(manner, "race") == 0) {
        got = receive_first();
    } else if (strcmp(manner, "critical") == 0) {
#pragma omp critical
        got = receive_first();
    } else {
#pragma omp single
        got = receive_both();
    }
    return got;
}

int main(int argc, char **argv)
{
    const char *manner = argv[argc - 1];
    int level = strcmp(manner, "critical") == 0 ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE;
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    REQUIRE(provided == level);
    steer_start(WORLD);
    steer_round();
    if (rank == 0) {
        int got[2];
        double times[2];
#pragma omp parallel num_threads(2)
        {
            got[omp_get_thread_num()] = receive_in_thread(manner);
            times[omp_get_thread_num()] = omp_get_wtime();
        }
        say_pair("race threads got", got[0], got[1]);
        say("varies at %a and %a", times[0], times[1]);
    }
    for (int i = 0; i < 2 && rank == 1; i++)
        send_int(i, 0, 0, WORLD);
    MPI_Sendrecv_replace(&provided, 1, MPI_INT, !rank, 1, !rank, 1, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
