/* One race, for tests of everything around a record. Rank 0 says its arguments, and with the first
 * one "stdin" also a digest of its input; "window" makes calls that are not reproduced. */
#include <stdio.h>
#include <string.h>

#include "tests/programs/race.h"

static void read_input(void)
{
    unsigned digest = 0;
    long bytes = 0;
    for (int byte; (byte = getchar()) != EOF; bytes++)
        digest = 31 * digest + (unsigned)byte;
    say("input: %ld bytes, digest %u", bytes, digest);
}

static void share_memory(void)
{
    for (int i = 0; i < 2; i++) {
        int *memory;
        MPI_Win window;
        MPI_Win_allocate_shared(sizeof *memory, 1, MPI_INFO_NULL, WORLD, &memory, &window);
        MPI_Win_free(&window);
    }
}

int main(int argc, char **argv)
{
    steer_init();
    for (int i = 1; i < argc && rank == 0; i++)
        say("argument: %s", argv[i]);
    if (argc > 1 && strcmp(argv[1], "stdin") == 0 && rank == 0)
        read_input();
    if (argc > 1 && strcmp(argv[1], "window") == 0)
        share_memory();
    race("race once");
#ifdef REBUILT
    puts("an added line");
#endif
    return MPI_Finalize();
}
