/* Correct programs whose matchings can be counted, for the hunt. Each run appends its matching to
 * the file LOG.
 *
 *   matchings MODE LOG
 *
 * gather   4 ranks: rank 0 receives three times from any source
 * posted   the same on a reversed communicator, with the receives posted before the senders start
 * apart    4 ranks: two races that have nothing to do with each other
 * chain    3 ranks: the second race exists only after one outcome of the first
 * polled   4 ranks: like gather, by MPI_Iprobe; what rank 0 does next depends on the polls' number
 * fickle   3 ranks: rank 2 sends early only in the first run, so plans made from that run are wrong
 * nap      2 ranks: both stand still inside MPI, in the first run only
 * input    3 ranks: prints the first sender, and what is on standard input
 */
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { LATE_MICROSECONDS = 40000, NAP_MICROSECONDS = 3000000 };

static int rank;
static const char *log_path;
static long matching; /* the sources in turn, as decimal digits */

static int is_replay(void)
{
    return getenv("MPIRR_BOARD") != NULL;
}

static void note(int source)
{
    matching = 10 * matching + source;
}

static int take(int source, int tag)
{
    MPI_Status status;
    MPI_Recv(NULL, 0, MPI_INT, source, tag, WORLD, &status);
    return status.MPI_SOURCE;
}

static void give(int destination, int tag)
{
    MPI_Send(NULL, 0, MPI_INT, destination, tag, WORLD);
}

static void gather(void)
{
    for (int i = 0; i < 3 && rank == 0; i++)
        note(take(MPI_ANY_SOURCE, 0));
    if (rank > 0)
        give(0, 0);
}

static void posted(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3 && rank == 0; i++)
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, reversed, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank > 0) {
        MPI_Send(NULL, 0, MPI_INT, 3, 0, reversed);
        return;
    }
    MPI_Waitall(3, requests, statuses);
    for (int i = 0; i < 3; i++)
        note(3 - statuses[i].MPI_SOURCE);
}

static void apart(void)
{
    for (int i = 0; i < 2; i++) {
        if (rank < 2)
            note(take(MPI_ANY_SOURCE, 0));
        else
            give(i, 0);
    }
}

static void chain(void)
{
    int first = 0;
    if (rank == 0) {
        note(first = take(MPI_ANY_SOURCE, 0));
        take(MPI_ANY_SOURCE, 0);
    } else {
        usleep(rank == 2 ? LATE_MICROSECONDS : 0);
        give(0, 0);
    }
    MPI_Bcast(&first, 1, MPI_INT, 0, WORLD);
    for (int i = 0; i < 2 && first == 2 && rank == 1; i++)
        note(take(MPI_ANY_SOURCE, 1));
    if (first == 2 && rank != 1)
        give(1, 1);
}

/* A prefix that forced only the sources would make other calls, and so miss the later races. */
static void polled(void)
{
    if (rank > 0) {
        usleep(LATE_MICROSECONDS / 4 * rank);
        give(0, 0);
    }
    for (int i = 0; i < 3 && rank == 0; i++) {
        int polls = 0;
        MPI_Status status;
        for (int found = 0, done; !found; polls++) {
            MPI_Request inactive = MPI_REQUEST_NULL;
            if (polls == 1)
                MPI_Test(&inactive, &done, MPI_STATUS_IGNORE);
            MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, &status);
        }
        note(take(status.MPI_SOURCE, 0));
        for (int j = 0; j < polls % 7; j++)
            take(MPI_PROC_NULL, 0);
    }
}

/* A blocking receive can be let go. One that is posted ahead cannot. In the first run, rank 2 waits
 * outside MPI until it has lost each race. */
static void fickle(void)
{
    int is_first = !is_replay() && access(log_path, F_OK) != 0;
    int is_early = is_first || is_replay();
    for (int tag = 0; tag < 2; tag++) {
        char gate[PATH_MAX];
        snprintf(gate, sizeof gate, "%s.%d", log_path, tag);
        if (rank == 0) {
            MPI_Request request;
            if (tag == 0) {
                take(MPI_ANY_SOURCE, tag);
            } else {
                MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &request);
                MPI_Wait(&request, MPI_STATUS_IGNORE);
            }
            if (is_first)
                close(creat(gate, 0666));
            give(2, 2);
            take(MPI_ANY_SOURCE, tag);
            MPI_Barrier(WORLD);
            continue;
        }
        if (rank == 2 && !is_early)
            take(0, 2);
        while (rank == 2 && is_first && access(gate, F_OK) != 0)
            usleep(LATE_MICROSECONDS);
        give(0, tag);
        if (rank == 2 && is_early)
            take(0, 2);
        MPI_Barrier(WORLD);
    }
}

static void slow_sum(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    if (open(log_path, O_WRONLY | O_CREAT | O_EXCL, 0666) >= 0)
        usleep(NAP_MICROSECONDS);
}

static void nap(void)
{
    MPI_Op slow;
    MPI_Op_create(slow_sum, 1, &slow);
    int value = 0;
    MPI_Reduce(rank ? &value : MPI_IN_PLACE, &value, 1, MPI_INT, slow, 0, WORLD);
}

static void input(void)
{
    char line[80] = "";
    if (rank > 0) {
        usleep(rank == 2 ? LATE_MICROSECONDS : 0);
        give(0, 0);
    } else if (fgets(line, sizeof line, stdin)) {
        printf("%d %s", take(MPI_ANY_SOURCE, 0), line);
        take(MPI_ANY_SOURCE, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"gather", gather}, {"posted", posted}, {"apart", apart}, {"chain", chain},
                 {"polled", polled}, {"fickle", fickle}, {"nap", nap},     {"input", input}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    log_path = argv[2];
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    long all[4] = {0};
    MPI_Gather(&matching, 1, MPI_LONG, all, 1, MPI_LONG, 0, WORLD);
    FILE *log = rank == 0 && !is_replay() ? fopen(log_path, "a") : NULL;
    if (log) {
        fprintf(log, "%ld/%ld\n", all[0], all[1]);
        fclose(log);
    }
    return MPI_Finalize();
}
