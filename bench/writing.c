/* Writes 1 GiB to a file in calls of the given size, and prints the seconds that took. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    size_t size = strtoul(argv[1], NULL, 10);
    char *data = memset(malloc(size), 'x', size);
    int fd = open("written", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    double start = MPI_Wtime();
    for (size_t done = 0; done < 1 << 30; done += size)
        if (write(fd, data, size) != (ssize_t)size)
            MPI_Abort(MPI_COMM_WORLD, 1);
    close(fd);
    printf("%f\n", MPI_Wtime() - start);
    free(data);
    return MPI_Finalize();
}
