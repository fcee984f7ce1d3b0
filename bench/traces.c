/* Writes a record with a made-up trace, for measuring the analyses and the exports:
 *
 *     traces PATTERN RANKS MESSAGES DIR
 */
#include <stdlib.h>
#include <string.h>

#include "tests/analysis/synthetic.h"

enum { MAX_RANKS = 64, BURST = 100000 };

static Synthetic *run;
static int size;

static void send_to(int rank, int receiver, int tag, int line)
{
    synthetic_done(run, rank, DONE_SEND, synthetic_send(run, rank, 0, receiver, tag, false));
    synthetic_call(run, rank, CALL_MPI_Send, line);
}

static uint32_t post(int rank, int source, int sender, int tag)
{
    return synthetic_receive(run, rank, (SyntheticReceive){0, source, tag, sender, tag, 0});
}

static void receive_from(int rank, int source, int sender, int tag, int line)
{
    synthetic_done(run, rank, DONE_RECEIVE, post(rank, source, sender, tag));
    synthetic_call(run, rank, CALL_MPI_Recv, line);
}

/* Each pattern makes one round, and returns its number of messages. */

static long farm(void)
{
    for (int worker = 1; worker < size; worker++)
        send_to(worker, 0, 1, __LINE__);
    for (int worker = 1; worker < size; worker++) {
        receive_from(0, WILDCARD, worker, 1, __LINE__);
        send_to(0, worker, 2, __LINE__);
        receive_from(worker, 0, 0, 2, __LINE__);
    }
    return 2L * (size - 1);
}

static void wait_for(int rank, DoneKind kind, uint32_t ordinal)
{
    synthetic_done(run, rank, kind, ordinal);
    synthetic_call(run, rank, CALL_MPI_Wait, __LINE__);
}

/* The worst case: four calls for each message, and every other rank a rival of each receive. */
static long exchange(void)
{
    static uint32_t receives[MAX_RANKS][MAX_RANKS];
    static uint32_t sends[MAX_RANKS][MAX_RANKS];
    for (int rank = 0; rank < size; rank++) {
        for (int step = 1; step < size; step++) {
            receives[rank][step] = post(rank, WILDCARD, (rank + step) % size, 0);
            synthetic_call(run, rank, CALL_MPI_Irecv, __LINE__);
            sends[rank][step] = synthetic_send(run, rank, 0, (rank + step) % size, 0, false);
            synthetic_call(run, rank, CALL_MPI_Isend, __LINE__);
        }
    }
    for (int rank = 0; rank < size; rank++) {
        for (int step = 1; step < size; step++) {
            wait_for(rank, DONE_RECEIVE, receives[rank][step]);
            wait_for(rank, DONE_SEND, sends[rank][step]);
        }
    }
    return (long)size * (size - 1);
}

static long halo(void)
{
    for (int rank = 0; rank < size; rank++)
        for (int side = 0; side < 2; side++)
            send_to(rank, (rank + (side ? 1 : size - 1)) % size, side, __LINE__);
    for (int rank = 0; rank < size; rank++)
        for (int side = 0; side < 2; side++)
            receive_from(rank, WILDCARD, (rank + (side ? size - 1 : 1)) % size, side, __LINE__);
    for (int rank = 0; rank < size; rank++) {
        uint64_t everyone = UINT64_MAX >> (MAX_RANKS - size);
        synthetic_done(run, rank, DONE_COLLECTIVE,
                       synthetic_collective(run, rank, 0, WILDCARD, everyone));
        synthetic_call(run, rank, CALL_MPI_Allreduce, __LINE__);
    }
    return 2L * size;
}

static long ring(void)
{
    for (int step = 0; step < size; step++) {
        int from = (size - step) % size;
        int to = size - 1 - step;
        send_to(from, to, 0, __LINE__);
        receive_from(to, WILDCARD, from, 0, __LINE__);
    }
    return size;
}

/* Nothing holds the first rank back, so it is as far ahead as it can be. */
static long pipeline(void)
{
    for (int rank = 1; rank < size; rank++) {
        send_to(rank - 1, rank, 0, __LINE__);
        receive_from(rank, WILDCARD, rank - 1, 0, __LINE__);
    }
    return size - 1;
}

/* Rank 0 posts every receive before any is sent, and waits for the last one first. */
static long preposted(void)
{
    uint32_t last = 0;
    for (int i = 0; i < BURST; i++) {
        last = post(0, WILDCARD, 1 + i % (size - 1), 0);
        synthetic_call(run, 0, CALL_MPI_Irecv, __LINE__);
    }
    for (int i = 0; i < BURST; i++)
        send_to(1 + i % (size - 1), 0, 0, __LINE__);
    for (uint32_t i = 0; i < BURST; i++)
        wait_for(0, DONE_RECEIVE, last - i);
    return BURST;
}

static const struct {
    const char *name;
    long (*round)(void);
} patterns[] = {{"exchange", exchange}, {"farm", farm},           {"halo", halo},
                {"pipeline", pipeline}, {"preposted", preposted}, {"ring", ring}};

int main(int argc, char **argv)
{
    size = argc == 5 ? (int)strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < COUNT_OF(patterns) && size >= 2; i++) {
        if (strcmp(argv[1], patterns[i].name) != 0 ||
            (size > MAX_RANKS && patterns[i].round != farm))
            continue;
        run = synthetic_open(size, argv[4]);
        for (long left = strtol(argv[3], NULL, 10); left > 0;)
            left -= patterns[i].round();
        synthetic_close(run);
        return 0;
    }
    base_fatal(
        "usage: traces exchange|farm|halo|pipeline|preposted|ring RANKS MESSAGES DIR, with 2 "
        "to 64 ranks, or more for farm");
}
