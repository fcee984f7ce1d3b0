/* Prints the nanoseconds that one question about the machine takes: `machine QUESTION`. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 50000 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    char text[256];
    int fd = open("/proc/self/statm", O_RDONLY);
    const char *question = argc > 1 ? argv[1] : "";
    volatile long sum = 0;
    double start = MPI_Wtime();
    for (int i = 0; i < COUNT; i++) {
        if (strcmp(question, "getpid") == 0)
            sum += getpid();
        else if (strcmp(question, "getenv") == 0)
            sum += getenv("HOME") != NULL;
        else if (strcmp(question, "sched_getcpu") == 0)
            sum += sched_getcpu();
        else
            sum += pread(fd, text, sizeof text, 0);
    }
    printf("%f\n", (MPI_Wtime() - start) * 1e9 / COUNT);
    MPI_Finalize();
    return 0;
}
