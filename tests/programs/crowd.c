/* crowd THREADS ROUNDS [ENDING]: threads race freely, in every form, for their neighbour's
 * messages.
 *
 * Each says a hash of what it got. With an ENDING (crash, exit or abort), the first thread of
 * rank 0 ends that way half-way, while the others are still busy.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

enum { MOST_THREADS = 64, LONG_MESSAGE = 20000, ROUNDS_PER_COLLECTIVE = 16 };

typedef struct {
    int number;
    unsigned seed, hash;
    MPI_Comm own;
    int out[LONG_MESSAGE], in[LONG_MESSAGE];
} Thread;

static int rounds;
static const char *ending;

static int choose(Thread *thread, int choices)
{
    return rand_r(&thread->seed) % choices;
}

static void note(Thread *thread, int value)
{
    thread->hash = 1000003 * thread->hash + (unsigned)value;
}

static void missed(Thread *thread)
{
    note(thread, -1);
    sched_yield();
}

static void receive_by_request(Thread *thread, int source, MPI_Status *status)
{
    MPI_Request request;
    int done = 0;
    int index;
    MPI_Irecv(thread->in, LONG_MESSAGE, MPI_INT, source, MPI_ANY_TAG, WORLD, &request);
    switch (choose(thread, 4)) {
    case 0:
        MPI_Waitany(1, &request, &index, status);
        break;
    case 1:
        MPI_Waitall(1, &request, status);
        break;
    case 2:
        for (MPI_Test(&request, &done, status); !done; MPI_Test(&request, &done, status))
            missed(thread);
        break;
    default:
        MPI_Cancel(&request);
        MPI_Wait(&request, status);
        MPI_Test_cancelled(status, &done);
        note(thread, done);
        if (done)
            MPI_Recv(thread->in, LONG_MESSAGE, MPI_INT, source, MPI_ANY_TAG, WORLD, status);
    }
}

static void receive(Thread *thread)
{
    int source = choose(thread, 2) ? MPI_ANY_SOURCE : (rank + size - 1) % size;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    int found;
    switch (choose(thread, 6)) {
    case 0:
        MPI_Iprobe(source, MPI_ANY_TAG, WORLD, &found, &status);
        note(thread, found ? status.MPI_TAG : -1);
        MPI_Recv(thread->in, LONG_MESSAGE, MPI_INT, source, MPI_ANY_TAG, WORLD, &status);
        break;
    case 1:
        MPI_Mprobe(source, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Mrecv(thread->in, LONG_MESSAGE, MPI_INT, &message, &status);
        break;
    case 2:
        while (MPI_Improbe(source, MPI_ANY_TAG, WORLD, &found, &message, &status), !found)
            missed(thread);
        MPI_Imrecv(thread->in, LONG_MESSAGE, MPI_INT, &message, &request);
        MPI_Wait(&request, &status);
        break;
    case 3:
        MPI_Recv_init(thread->in, LONG_MESSAGE, MPI_INT, source, MPI_ANY_TAG, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        MPI_Request_free(&request);
        break;
    default:
        receive_by_request(thread, source, &status);
    }
    note(thread, thread->in[0]);
    note(thread, status.MPI_TAG);
}

static void exchange(Thread *thread, int round)
{
    int to = (rank + 1) % size;
    int tag = choose(thread, 3);
    int count = choose(thread, 8) ? 1 : LONG_MESSAGE;
    MPI_Request request = MPI_REQUEST_NULL;
    thread->out[0] = round * MOST_THREADS + thread->number;
    switch (choose(thread, 4)) {
    case 0:
        MPI_Sendrecv(thread->out, count, MPI_INT, to, tag, thread->in, LONG_MESSAGE, MPI_INT,
                     MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        note(thread, thread->in[0]);
        return;
    case 1:
        MPI_Send(thread->out, 1, MPI_INT, to, tag, WORLD);
        break;
    case 2:
        MPI_Issend(thread->out, count, MPI_INT, to, tag, WORLD, &request);
        break;
    default:
        MPI_Isend(thread->out, count, MPI_INT, to, tag, WORLD, &request);
    }
    receive(thread);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The threads with one number meet on a communicator that they have just made. */
static void meet(Thread *thread)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(thread->own, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &thread->hash, 1, MPI_UNSIGNED, MPI_SUM, comm);
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void end_early(const Thread *thread)
{
    say("ending with %x", thread->hash);
    if (strcmp(ending, "exit") == 0)
        exit(7);
    if (strcmp(ending, "abort") == 0)
        MPI_Abort(WORLD, 7);
    raise(SIGSEGV);
}

static void *work(void *argument)
{
    Thread *thread = argument;
    for (int round = 1; round <= rounds; round++) {
        exchange(thread, round);
        if (ending && rank == 0 && thread->number == 0 && round == rounds / 2)
            end_early(thread);
        if (round % ROUNDS_PER_COLLECTIVE == 0)
            meet(thread);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static Thread threads[MOST_THREADS];
    pthread_t ids[MOST_THREADS];
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    REQUIRE(provided == MPI_THREAD_MULTIPLE && argc >= 3);
    steer_start(WORLD);
    int count = (int)strtol(argv[1], NULL, 10);
    rounds = (int)strtol(argv[2], NULL, 10);
    ending = argv[3];
    REQUIRE(count <= MOST_THREADS);
    for (int i = 0; i < count; i++) {
        threads[i].number = i;
        threads[i].seed = (unsigned)(rank * MOST_THREADS + i);
        MPI_Comm_dup(WORLD, &threads[i].own);
    }
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&ids[i], NULL, work, &threads[i]) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(ids[i], NULL);
    for (int i = 0; i < count; i++)
        say("thread %d: %x", i, threads[i].hash);
    return MPI_Finalize();
}
