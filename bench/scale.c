/* Loads that show whether costs grow with the length or the width of a run.
 *
 *   mpiexec -n 1 scale MODE COUNT
 *
 * Standard error gets the time of the loop and the peak memory.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MESSAGES = 2000000, TAGS = 30000 };

/* A fixed number of messages, with `width` wildcard receives pending all the time. */
static void pending(long width)
{
    MPI_Request *requests = calloc((size_t)width, sizeof(MPI_Request));
    for (long i = 0; i < MESSAGES + width; i++) {
        if (i >= width) {
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
            MPI_Wait(&requests[i % width], MPI_STATUS_IGNORE);
        }
        if (i < MESSAGES)
            MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[i % width]);
    }
    free(requests);
}

static void receives(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        MPI_Send(NULL, 0, MPI_INT, 0, (int)(i / 100 % TAGS), MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void polls(long count)
{
    int found;
    for (long i = 0; i < count; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void print_peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[128]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            fputs(line, stderr);
    if (status)
        fclose(status);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } modes[] = {{"pending", pending}, {"receives", receives}, {"polls", polls}};
    for (size_t i = 0; argc == 3 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        MPI_Init(NULL, NULL);
        double start = now();
        modes[i].run(strtol(argv[2], NULL, 10));
        fprintf(stderr, "seconds %.6f\n", now() - start);
        print_peak_memory();
        MPI_Finalize();
        return 0;
    }
    fputs("usage: scale pending|receives|polls COUNT\n", stderr);
    return 2;
}
