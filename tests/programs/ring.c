/* For the report page: ring deadlock|threads
 *
 * The ranks pass messages of many sizes round a ring, and rank 0 reads one file and writes another.
 * Then each rank waits for the next, or two threads of each rank exchange messages. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static int rank, size;

static void *exchange(void *tag)
{
    char data[4096] = "";
    for (int round = 0; round <= rank % 3; round++)
        MPI_Send(data, 1 << rank % 11, MPI_CHAR, (rank + 1) % size, *(int *)tag, MPI_COMM_WORLD);
    for (int round = 0; round <= (rank + size - 1) % size % 3; round++)
        MPI_Recv(data, sizeof data, MPI_CHAR, (rank + size - 1) % size, *(int *)tag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return NULL;
}

/* It is posted before its message is sent, and matches that. */
static void leave_receive_pending(void)
{
    static int value;
    static MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, (rank + size - 1) % size, 9, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Ssend(&rank, 1, MPI_INT, (rank + 1) % size, 9, MPI_COMM_WORLD);
}

static void copy_file(void)
{
    FILE *in = fopen("my input.txt", "r");
    FILE *out = fopen("<b>result.txt", "w");
    for (int byte; in && out && (byte = fgetc(in)) != EOF;)
        fputc(byte, out);
    if (in)
        fclose(in);
    if (out)
        fclose(out);
}

int main(int argc, char **argv)
{
    static int tags[] = {0, 1, 2};
    int threaded = argc > 1 && strcmp(argv[1], "threads") == 0;
    int level;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        copy_file();
    exchange(&tags[0]);
    if (!threaded)
        leave_receive_pending();
    if (threaded) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, exchange, &tags[i + 1]);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    } else {
        MPI_Recv(&level, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
