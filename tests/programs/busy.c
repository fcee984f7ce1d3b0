/* A thread waits for a message from the main thread, which first joins a third thread. With BUSY
 * set, that one computes for longer than a stall takes to be reported. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/times.h>
#include <unistd.h>

enum { SECONDS = 7 };

static void *receive(void *value)
{
    MPI_Recv(value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void *compute(void *unused)
{
    struct tms used;
    clock_t end = times(&used) + SECONDS * sysconf(_SC_CLK_TCK);
    while (getenv("BUSY") && times(&used) < end)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    int level;
    int value;
    pthread_t receiver;
    pthread_t worker;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    pthread_create(&receiver, NULL, receive, &value);
    pthread_create(&worker, NULL, compute, NULL);
    pthread_join(worker, NULL);
    MPI_Send(&level, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    pthread_join(receiver, NULL);
    return MPI_Finalize();
}
