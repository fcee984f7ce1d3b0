/* Says whatever depends on how the ranks are laid out on hosts, for four ranks.
 *
 *     layout LENGTH ROUNDS [crash | threads]
 *
 * Each round sums LENGTH doubles, which are the same in every run, and whose sum depends on the
 * order of its terms.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

static int length;
static double *terms, *sums;
static uint64_t digest;

static void reduce(int round, MPI_Comm comm)
{
    static const double large[] = {0x1p20, 0, -0x1p20, 0};
    for (int i = 0; i < length; i++)
        terms[i] = large[rank] + 1.0 / (1 + rank + i + round);
    MPI_Allreduce(terms, sums, length, MPI_DOUBLE, MPI_SUM, comm);
    for (int i = 0; i < length; i++) {
        uint64_t bits;
        memcpy(&bits, &sums[i], sizeof bits);
        digest = (digest ^ bits) * 0x9e3779b97f4a7c15U + 1;
    }
}

static void say_host(void)
{
    MPI_Comm host;
    int host_rank;
    int sum;
    MPI_Comm_split_type(WORLD, rank == 2 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, -rank,
                        MPI_INFO_NULL, &host);
    if (host == MPI_COMM_NULL)
        return;
    MPI_Comm_rank(host, &host_rank);
    MPI_Allreduce(&(int){1 << rank}, &sum, 1, MPI_INT, MPI_SUM, host);
    const char *count = getenv("MPI_LOCALNRANKS");
    say("host: place %d among ranks %#x, of %s", host_rank, sum, count ? count : "some");
    MPI_Comm_free(&host);
}

/* On rank 0, takes a message that rank 1 sends after each reduction. */
static void *listen_for(void *rounds)
{
    for (int i = 0; i < *(int *)rounds; i++)
        receive_int(1, 0, WORLD);
    return NULL;
}

static void reduce_beside_thread(int rounds)
{
    pthread_t thread = 0;
    if (rank == 0)
        pthread_create(&thread, NULL, listen_for, &rounds);
    for (int round = 0; round < rounds; round++) {
        reduce(round, WORLD);
        if (rank == 1)
            send_int(round, 0, 0, WORLD);
    }
    if (rank == 0)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 3 ? argv[3] : "";
    bool threads = strcmp(mode, "threads") == 0;
    MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    steer_start(WORLD);
    REQUIRE(size == 4);
    length = (int)strtol(argv[1], NULL, 10);
    int rounds = (int)strtol(argv[2], NULL, 10);
    terms = calloc((size_t)length, sizeof *terms);
    sums = calloc((size_t)length, sizeof *sums);
    say_host();
    if (threads)
        reduce_beside_thread(rounds);
    for (int round = 0; !threads && round < rounds; round++)
        reduce(round, WORLD);
    say("digest %016llx", (unsigned long long)digest);
    if (strcmp(mode, "crash") == 0) {
        MPI_Barrier(WORLD);
        if (rank == 3)
            raise(SIGSEGV);
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
