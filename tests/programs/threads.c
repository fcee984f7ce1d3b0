/* Two threads of each rank race for messages, under MPI_THREAD_MULTIPLE.
 *
 * With the argument "lock", the threads also hold a lock of the program's over their calls, which
 * a replay under the other timing cannot get past.
 */
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "tests/programs/race.h"

enum { FREE_MESSAGES = 100 };
enum { GATE_SECOND_THREAD = 1 };

typedef struct {
    int number; /* 0 or 1; the thread whose number is the timing goes first */
    int got;
} Thread;

static int source, tag;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_turn(const Thread *thread)
{
    if (thread->number != timing)
        gate_wait(GATE_SECOND_THREAD);
}

static void *by_recv(void *argument)
{
    Thread *thread = argument;
    take_turn(thread);
    thread->got = receive_int(source, tag, WORLD);
    gate_open(GATE_SECOND_THREAD);
    return NULL;
}

static void *by_test(void *argument)
{
    Thread *thread = argument;
    MPI_Request request;
    take_turn(thread);
    MPI_Irecv(&thread->got, 1, MPI_INT, source, tag, WORLD, &request);
    gate_open(GATE_SECOND_THREAD);
    for (int flag = 0; !flag; sched_yield())
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return NULL;
}

static void *by_mprobe(void *argument)
{
    Thread *thread = argument;
    MPI_Message message;
    take_turn(thread);
    MPI_Mprobe(source, tag, WORLD, &message, MPI_STATUS_IGNORE);
    gate_open(GATE_SECOND_THREAD);
    MPI_Mrecv(&thread->got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    return NULL;
}

static void *send_number(void *argument)
{
    Thread *thread = argument;
    take_turn(thread);
    send_int(thread->number, 0, tag, WORLD);
    gate_open(GATE_SECOND_THREAD);
    return NULL;
}

static void *receive_many(void *argument)
{
    Thread *thread = argument;
    for (int i = 0; i < FREE_MESSAGES / 2; i++)
        thread->got = (31 * thread->got + receive_int(MPI_ANY_SOURCE, tag, WORLD)) % 1000003;
    return NULL;
}

static void *under_lock(void *argument)
{
    Thread *thread = argument;
    take_turn(thread);
    pthread_mutex_lock(&lock);
    gate_open(GATE_SECOND_THREAD);
    thread->got = receive_int(source, tag, WORLD);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void run_threads(void *(*body)(void *), const char *name)
{
    pthread_t ids[2];
    Thread threads[2] = {{0, 0}, {1, 0}};
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&ids[i], NULL, body, &threads[i]) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(ids[i], NULL);
    if (name)
        say_pair(name, threads[0].got, threads[1].got);
}

static void receivers(const char *name, void *(*body)(void *), int from, int messages)
{
    steer_round();
    source = from;
    tag++;
    if (rank == 0)
        run_threads(body, name);
    for (int i = 0; i < messages && rank == 1; i++)
        send_int(i, 0, tag, WORLD);
}

static void senders(void)
{
    steer_round();
    tag++;
    if (rank == 1)
        run_threads(send_number, NULL);
    for (int i = 0; i < 2 && rank == 0; i++)
        say("race senders on one channel: %d", receive_int(1, tag, WORLD));
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    REQUIRE(provided == MPI_THREAD_MULTIPLE);
    steer_start(WORLD);
    if (argc > 1 && strcmp(argv[1], "lock") == 0) {
        receivers("race under a lock", under_lock, 1, 2);
    } else {
        receivers("race Recv on one wildcard", by_recv, MPI_ANY_SOURCE, 2);
        receivers("race Recv on one channel", by_recv, 1, 2);
        receivers("race Test on one wildcard", by_test, MPI_ANY_SOURCE, 2);
        receivers("race Test on one channel", by_test, 1, 2);
        receivers("race Mprobe", by_mprobe, MPI_ANY_SOURCE, 2);
        receivers("varies without gates", receive_many, MPI_ANY_SOURCE, FREE_MESSAGES);
        senders();
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
        say_pair("from nobody", status.MPI_SOURCE, status.MPI_TAG);
    }
    MPI_Sendrecv_replace(&provided, 1, MPI_INT, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
