/* Writes a file itself, and has a shell run its argument. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/programs/steer.h"

int main(int argc, char **argv)
{
    FILE *own = fopen("own", "w");
    REQUIRE(argc == 2 && own && fputs("rank", own) >= 0 && fclose(own) == 0);
    steer_init();
    REQUIRE(system(argv[1]) == 0); /* NOLINT(cert-env33-c) */
    rename("draft", "renamed");
    return MPI_Finalize();
}
