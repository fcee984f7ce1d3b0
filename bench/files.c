/* files MODE COUNT prints the seconds that COUNT operations on files take. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check(long result)
{
    if (result < 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void open_and_close(const char *path, int flags)
{
    int fd = open(path, flags, 0666);
    check(fd);
    close(fd);
}

int main(int argc, char **argv)
{
    static char data[1 << 20];
    MPI_Init(&argc, &argv);
    const char *mode = argv[1];
    long count = strtol(argv[2], NULL, 10);
    double start = MPI_Wtime();
    int fd = strstr(mode, "read") ? open(strcmp(mode, "read") ? "large" : "input-0", O_RDONLY) : 0;
    for (long i = 0; i < count; i++) {
        if (strcmp(mode, "read") == 0) {
            check(read(fd, data, 1));
        } else if (strcmp(mode, "read-large") == 0) {
            check(read(fd, data, sizeof data));
        } else if (strcmp(mode, "open") == 0) {
            open_and_close("input-0", O_RDONLY);
        } else {
            int creates = strcmp(mode, "create") == 0;
            snprintf(data, sizeof data, creates ? "output-%ld" : "input-%ld", i);
            open_and_close(data, creates ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY);
        }
    }
    printf("%f\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
