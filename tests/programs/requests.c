/* Races between requests of every kind, and the corner cases of request sets. */
#include <sched.h>

#include "tests/programs/race.h"

static MPI_Request requests[4];
static int values[2];

/* Rank 0 has a request for each of ranks 1 and 2, and says which completes first. */
static void say_order(const char *name)
{
    int first;
    MPI_Waitany(2, requests, &first, MPI_STATUS_IGNORE);
    gate_open(0);
    MPI_Wait(&requests[1 - first], MPI_STATUS_IGNORE);
    say("%s: %d", name, first);
}

static void named_receives(void)
{
    steer_race();
    if (rank > 0) {
        send_int(rank, 0, 1, WORLD);
        return;
    }
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 1, WORLD, &requests[i]);
    say_order("race named receives");
}

static void sends(void)
{
    steer_race();
    if (rank > 0) {
        receive_int(0, 2, WORLD);
        return;
    }
    for (int i = 0; i < 2; i++)
        MPI_Issend(&rank, 1, MPI_INT, i + 1, 2, WORLD, &requests[i]);
    say_order("race sends");
}

/* pairs[i] holds ranks 0 and i + 1. */
static void collectives(const MPI_Comm pairs[2])
{
    steer_race();
    for (int i = 0; i < 2; i++)
        if (pairs[i] != MPI_COMM_NULL)
            MPI_Iallreduce(&rank, &values[i], 1, MPI_INT, MPI_SUM, pairs[i], &requests[i]);
    if (rank == 0)
        say_order("race nonblocking collectives");
    else
        MPI_Wait(&requests[rank - 1], MPI_STATUS_IGNORE);
}

/* The winner lets the loser go, so rank 0 need not see the first match. */
static void send_in_turn(int tag)
{
    MPI_Ssend(&rank, 1, MPI_INT, 0, tag, WORLD);
    gate_open(0);
}

static void two_wildcards(void)
{
    steer_race();
    if (rank > 0) {
        send_in_turn(3);
        return;
    }
    requests[0] = requests[2] = MPI_REQUEST_NULL;
    MPI_Irecv(&values[0], 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &requests[3]);
    MPI_Irecv(&values[1], 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &requests[1]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    say_pair("race Waitall with gaps", values[0], values[1]);
}

static void freed_receive(void)
{
    static int unseen;
    steer_race();
    if (rank > 0) {
        send_in_turn(4);
        return;
    }
    MPI_Irecv(&unseen, 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, requests);
    MPI_Request_free(requests);
    say("race after a freed receive: %d", receive_int(MPI_ANY_SOURCE, 4, WORLD));
}

static void ready_and_freed_sends(void)
{
    if (rank == 0)
        for (int i = 0; i < 2; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 5, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        say_pair("ready sends", values[0], values[1]);
    } else if (rank == 1) {
        MPI_Rsend(&rank, 1, MPI_INT, 0, 5, WORLD);
    } else {
        MPI_Irsend(&rank, 1, MPI_INT, 0, 5, WORLD, requests);
        MPI_Request_free(requests);
    }
}

static void nothing_active(int count)
{
    int flag = -1;
    int which = -1;
    int done = -1;
    MPI_Status statuses[2];
    requests[0] = MPI_REQUEST_NULL;
    MPI_Recv_init(values, 1, MPI_INT, MPI_ANY_SOURCE, 6, WORLD, &requests[1]);
    MPI_Waitany(count, requests, &which, statuses);
    MPI_Waitsome(count, requests, &done, values, statuses);
    say_pair("waits for nothing", which, done);
    MPI_Testany(count, requests, &which, &flag, statuses);
    MPI_Testsome(count, requests, &done, values, statuses);
    say("tests of nothing: %d %d %d", which, flag, done);
    MPI_Waitall(count, requests, statuses);
    MPI_Testall(count, requests, &flag, statuses);
    MPI_Wait(&requests[1], statuses);
    MPI_Test(&requests[0], &done, &statuses[1]);
    say("empty statuses: %d %d %d %d", flag, done, statuses[0].MPI_SOURCE, statuses[1].MPI_TAG);
    MPI_Request_free(&requests[1]);
}

static void nobody(void)
{
    int flag;
    MPI_Status status;
    MPI_Message message;
    MPI_Recv(values, 1, MPI_INT, MPI_PROC_NULL, 7, WORLD, &status);
    say_pair("Recv from nobody", status.MPI_SOURCE, status.MPI_TAG);
    MPI_Iprobe(MPI_PROC_NULL, 7, WORLD, &flag, &status);
    say_pair("Iprobe of nobody", flag, status.MPI_SOURCE);
    MPI_Mprobe(MPI_PROC_NULL, 7, WORLD, &message, &status);
    REQUIRE(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(values, 1, MPI_INT, &message, &status);

    /* These four may all have one handle. */
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(values, 1, MPI_INT, MPI_PROC_NULL, 7, WORLD, &requests[i]);
        MPI_Isend(values, 1, MPI_INT, MPI_PROC_NULL, 7, WORLD, &requests[2 + i]);
    }
    for (int i = 0; i < 4; i++) {
        MPI_Waitany(4, requests, &flag, MPI_STATUS_IGNORE);
        say("Waitany on nobody: %d", flag);
    }
}

static void exchange(void)
{
    steer_race();
    if (rank > 0) {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 8, values, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    values[0] = receive_int(MPI_ANY_SOURCE, 8, WORLD);
    gate_open(0);
    MPI_Sendrecv_replace(values, 1, MPI_INT, values[0], 9, MPI_ANY_SOURCE, 8, WORLD,
                         MPI_STATUS_IGNORE);
    send_int(0, values[0], 9, WORLD);
    say("race exchange: %d", values[0]);
}

#if HAS_MPI_4
static void persistent_collectives(const MPI_Comm pairs[2])
{
    for (int i = 0; i < 2; i++)
        if (pairs[i] != MPI_COMM_NULL)
            MPI_Barrier_init(pairs[i], MPI_INFO_NULL, &requests[i]);
    for (int repeat = 0; repeat < 2; repeat++) {
        steer_race();
        if (rank == 0) {
            MPI_Startall(2, requests);
            say_order("race persistent collectives");
        } else {
            MPI_Start(&requests[rank - 1]);
            MPI_Wait(&requests[rank - 1], MPI_STATUS_IGNORE);
        }
    }
    for (int i = 0; i < 2; i++)
        if (pairs[i] != MPI_COMM_NULL)
            MPI_Request_free(&requests[i]);
}

static void poll_partitions(void)
{
    int polls = 0;
    for (int arrived = 0; !arrived; sched_yield())
        MPI_Parrived(requests[++polls % 2], 0, &arrived);
    gate_open(0);
    say("race Parrived: %d", polls % 2);
    say("varies Parrived: %d polls", polls);
}

static void partitioned(void)
{
    int count = rank == 0 ? 2 : 1;
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Precv_init(&values[i], 1, 1, MPI_INT, i + 1, 10, WORLD, MPI_INFO_NULL, &requests[i]);
    if (rank > 0)
        MPI_Psend_init(&rank, 1, 1, MPI_INT, 0, 10, WORLD, MPI_INFO_NULL, requests);

    /* Only the second transfer is a race: in Open MPI the first needs every rank's help. */
    for (int transfer = 0; transfer < 2; transfer++) {
        if (transfer == 1)
            steer_race();
        MPI_Startall(count, requests);
        if (rank > 0)
            MPI_Pready(0, requests[0]);
        else if (transfer == 1)
            poll_partitions();
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        MPI_Barrier(WORLD);
    }
    for (int i = 0; i < count; i++)
        MPI_Request_free(&requests[i]);
}

static void nonblocking_exchange(void)
{
    steer_race();
    if (rank > 0) {
        send_in_turn(11);
        receive_int(0, 12, WORLD);
        return;
    }
    MPI_Isendrecv(&rank, 1, MPI_INT, 1, 12, &values[0], 1, MPI_INT, MPI_ANY_SOURCE, 11, WORLD,
                  &requests[0]);
    MPI_Isendrecv_replace(&values[1], 1, MPI_INT, 2, 12, MPI_ANY_SOURCE, 11, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    say_pair("race Isendrecv", values[0], values[1]);
}
#endif

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    steer_start(WORLD);
    say("thread level: %d", provided);
    MPI_Comm pairs[2];
    for (int i = 0; i < 2; i++)
        MPI_Comm_split(WORLD, rank == 0 || rank == i + 1 ? 0 : MPI_UNDEFINED, 0, &pairs[i]);
    named_receives();
    sends();
    collectives(pairs);
    two_wildcards();
    freed_receive();
    ready_and_freed_sends();
    nothing_active(0);
    nothing_active(2);
    nobody();
    exchange();
#if HAS_MPI_4
    persistent_collectives(pairs);
    partitioned();
    nonblocking_exchange();
#endif
    return MPI_Finalize();
}
