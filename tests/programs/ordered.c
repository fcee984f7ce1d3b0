/* In each round rank 0 takes a message of rank 1's with a wildcard, every rank does something, and
 * then rank 2 sends another. The first receive races unless that something makes rank 2 wait for
 * rank 0. A comment marks the rounds that race. */
#include "tests/programs/steer.h"

#define WORLD MPI_COMM_WORLD
#define ROUND(between)                                                                             \
    do {                                                                                           \
        before();                                                                                  \
        if (rank == 0)                                                                             \
            MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);               \
        if (rank == 0)                                                                             \
            gate_open(0);                                                                          \
        between;                                                                                   \
        after();                                                                                   \
    } while (0)

static int tag, in[3], out[3];
static const int ones[] = {1, 1, 1}, steps[] = {0, 1, 2};
static MPI_Request request;

static void before(void)
{
    steer_round();
    tag++;
    if (rank == 1)
        MPI_Send(out, 1, MPI_INT, 0, tag, WORLD);
}

static void after(void)
{
    if (rank == 2) {
        gate_wait(0);
        MPI_Send(out, 1, MPI_INT, 0, tag, WORLD);
    } else if (rank == 0) {
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    }
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void complete(int result)
{
    REQUIRE(result == MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void pass(int from, int to, MPI_Comm comm,
                 int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm))
{
    if (rank == from)
        send(out, 1, MPI_INT, to, 0, comm);
    if (rank == to)
        MPI_Recv(in, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
}

static int issend_and_wait(const void *data, int count, MPI_Datatype type, int to, int with,
                           MPI_Comm comm)
{
    MPI_Request both[2];
    MPI_Isend(data, count, type, MPI_PROC_NULL, with, comm, &both[0]);
    MPI_Issend(data, count, type, to, with, comm, &both[1]);
    return MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
}

static int issend(const void *data, int count, MPI_Datatype type, int to, int with, MPI_Comm comm)
{
    return MPI_Issend(data, count, type, to, with, comm, &request);
}

static int start_ssend(const void *data, int count, MPI_Datatype type, int to, int with,
                       MPI_Comm comm)
{
    MPI_Ssend_init(data, count, type, to, with, comm, &request);
    complete(MPI_Start(&request));
    return MPI_Request_free(&request);
}

/* Rank 0 gives nothing to the rank `deaf`. */
static void alltoallv(int deaf)
{
    int sent[] = {1, 1, 1};
    int received[] = {rank != deaf, 1, 1};
    sent[deaf] = rank != 0;
    MPI_Alltoallv(out, sent, steps, MPI_INT, in, received, steps, MPI_INT, WORLD);
}

static void messages(void)
{
    ROUND((void)0); /* races */
    ROUND(pass(0, 2, WORLD, MPI_Send));
    ROUND(pass(2, 0, WORLD, MPI_Send)); /* races */
    ROUND(pass(2, 0, WORLD, MPI_Ssend));
    ROUND(pass(2, 0, WORLD, issend_and_wait));
    ROUND(pass(2, 0, WORLD, issend)); /* races */
    ROUND(pass(2, 0, WORLD, start_ssend));
}

static void collectives(void)
{
    ROUND(MPI_Barrier(WORLD));
    ROUND(complete(MPI_Ibarrier(WORLD, &request)));
    ROUND(MPI_Ibarrier(WORLD, &request)); /* races */
    ROUND(MPI_Bcast(in, 1, MPI_INT, 0, WORLD));
    ROUND(MPI_Bcast(in, 0, MPI_INT, 0, WORLD)); /* races */
    ROUND(MPI_Bcast(in, 1, MPI_INT, 1, WORLD)); /* races */
    ROUND(MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD));
    ROUND(MPI_Scatterv(out, ones, steps, MPI_INT, in, 1, MPI_INT, 2, WORLD)); /* races */
    ROUND(MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 2, WORLD));
    ROUND(MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD)); /* races */
    ROUND(MPI_Gatherv(out, 1, MPI_INT, in, ones, steps, MPI_INT, 2, WORLD));
    ROUND(MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, 1, WORLD)); /* races */
    ROUND(MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, WORLD));
    ROUND(MPI_Reduce_scatter(out, in, ones, MPI_INT, MPI_SUM, WORLD));
    ROUND(MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD));
    ROUND(alltoallv(1));
    ROUND(alltoallv(2)); /* races */
#if MPI_VERSION >= 4
    MPI_Request barrier;
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &barrier);
    ROUND((MPI_Start(&barrier), MPI_Wait(&barrier, MPI_STATUS_IGNORE)));
    MPI_Request_free(&barrier);
#endif
}

static void communicators(void)
{
    MPI_Comm reversed, halves, between, line, ring;
    ROUND(MPI_Comm_split(WORLD, 0, -rank, &reversed));
    MPI_Comm_split(WORLD, rank == 2, 0, &halves);
    MPI_Intercomm_create(halves, 0, WORLD, rank == 2 ? 0 : 2, 0, &between);
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    ROUND(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, reversed)); /* races */
    ROUND(MPI_Bcast(in, 1, MPI_INT, 2, reversed));
    ROUND(MPI_Barrier(halves)); /* races */
    ROUND(MPI_Barrier(between));
    ROUND(MPI_Bcast(in, 1, MPI_INT, (int[]){MPI_ROOT, MPI_PROC_NULL, 0}[rank], between));
    ROUND(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line)); /* races */
    ROUND(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, ring));
}

int main(void)
{
    steer_init();
    request = MPI_REQUEST_NULL;
    messages();
    collectives();
    communicators();
    MPI_Finalize();
    return 0;
}
