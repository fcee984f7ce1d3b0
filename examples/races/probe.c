/* A wildcard probe measures one message, and the wildcard receive after it takes another.
 *
 * The twin receives from the source that the probe found.
 */
#include "common.h"

static void collect(void)
{
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status);
    int length;
    MPI_Get_count(&status, MPI_CHAR, &length);
    char *text = malloc((size_t)length);
    int source = fixed ? status.MPI_SOURCE : MPI_ANY_SOURCE;
    MPI_Recv(text, length, MPI_CHAR, source, 0, WORLD, &status);
    printf("rank %d: %s\n", status.MPI_SOURCE, text);
    free(text);
}

static void report(const char *text)
{
    MPI_Send(text, (int)strlen(text) + 1, MPI_CHAR, 0, 0, WORLD);
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    if (rank == 0) {
        for (int i = 1; i < size; i++)
            collect();
    } else if (rank == 1) {
        report("nothing to do");
    } else {
        work();
        report("finished a long computation");
    }
    return MPI_Finalize();
}
