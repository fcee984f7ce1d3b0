/* Operations that wait for their flush under mpirr.
 *
 * forms    each rank gives the next one operations of every form, and says what came of them
 * lax      rank 1 counts on accumulates that it has not flushed, as programs get away with
 * race     ranks 1 and 2 each give rank 0 a batch of integer sums, with a fetch among them
 * threads  two threads of each rank accumulate, fetch and flush
 * crash    after that race, rank 1 crashes with a batch waiting
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "tests/programs/race.h"

enum { LONG = 4096, MANY = 40000, BATCH = 10, ROUNDS = 50 };

static MPI_Win window;
static long memory[LONG];
static const long one = 1;

static void add(const long *value, int target, int place)
{
    MPI_Accumulate(value, 1, MPI_LONG, target, place, 1, MPI_LONG, MPI_SUM, window);
}

static long fetch(int target, int place)
{
    long value = -1;
    MPI_Fetch_and_op(NULL, &value, MPI_LONG, target, place, MPI_NO_OP, window);
    MPI_Win_flush_local(target, window);
    return value;
}

/* Each operation must see the one before it, with or without a request. */
static void keep_order(int target)
{
    static const long values[] = {5, 6, 20};
    long old[3];
    MPI_Request request;
    MPI_Accumulate(&values[0], 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_REPLACE, window);
    MPI_Fetch_and_op(&one, &old[0], MPI_LONG, target, 0, MPI_SUM, window);
    MPI_Compare_and_swap(&values[2], &values[1], &old[1], MPI_LONG, target, 0, window);
    MPI_Rget_accumulate(&one, 1, MPI_LONG, &old[2], 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM,
                        window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    add(&one, target, 0);
    MPI_Win_flush(target, window);
    REQUIRE(old[0] == 5 && old[1] == 6 && old[2] == 20 && fetch(target, 0) == 22);
}

static MPI_Datatype strided(int stride)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, stride, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The last datatype may get the handle of one that was freed. */
static void free_types_early(int target)
{
    static const long terms[] = {3, 0, 4};
    long got[3] = {0};
    MPI_Datatype near = strided(2);
    MPI_Datatype far = strided(3);
    MPI_Accumulate(terms, 1, near, target, 1, 1, far, MPI_SUM, window);
    MPI_Accumulate(terms, 2, MPI_LONG, target, 1, 1, far, MPI_SUM, window);
    MPI_Get_accumulate(NULL, 0, MPI_LONG, got, 1, near, target, 1, 1, far, MPI_NO_OP, window);
    MPI_Type_free(&near);
    MPI_Type_free(&far);
    MPI_Datatype other = strided(5);
    MPI_Win_flush_all(window);
    MPI_Type_free(&other);
    REQUIRE(got[0] == 6 && got[1] == 0 && got[2] == 4);
}

/* A long one, and then too many for one batch. */
static void exceed_limits(int target)
{
    static long terms[LONG - 8];
    terms[COUNT_OF(terms) - 1] = 7;
    MPI_Accumulate(terms, COUNT_OF(terms), MPI_LONG, target, 8, COUNT_OF(terms), MPI_LONG, MPI_SUM,
                   window);
    MPI_Win_flush_local_all(window);
    terms[COUNT_OF(terms) - 1] = 0;
    for (int i = 0; i < MANY; i++)
        add(&one, rank, 7);
    REQUIRE(fetch(target, LONG - 1) == 7 && fetch(rank, 7) == MANY);
}

static void use_forms(void)
{
    int target = (rank + 1) % size;
    keep_order(target);
    free_types_early(target);
    exceed_limits(target);
    say("all forms work");
}

static void await_sum(long sum)
{
    while (fetch(0, 0) < sum)
        continue;
}

static void add_and_overtake(void)
{
    static const long five = 5;
    long got[2];
    add(&one, 0, 1);
    MPI_Get(&got[0], 1, MPI_LONG, 0, 1, 1, MPI_LONG, window);
    add(&one, 0, 2);
    MPI_Put(&five, 1, MPI_LONG, 0, 2, 1, MPI_LONG, window);
    MPI_Win_flush(0, window);
    got[1] = fetch(0, 2);
    say("got %ld and %ld", got[0], got[1]);
}

static void reuse_buffer(void)
{
    for (long term = 1; term < 3; term++)
        add(&term, 0, 3);
    say("sum %ld", fetch(0, 3));
}

/* Rank 0 goes on only when it has seen each. */
static void be_lax(void)
{
    int note = 0;
    if (rank == 0) {
        await_sum(1);
        MPI_Recv(&note, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        for (int sum = 2; sum <= 3; sum++) {
            await_sum(sum);
            MPI_Send(&note, 1, MPI_INT, 1, sum, WORLD);
        }
        return;
    }
    MPI_Request request;
    add(&one, 0, 0);
    MPI_Send(&note, 1, MPI_INT, 0, 0, WORLD);
    add(&one, 0, 0);
    MPI_Irecv(&note, 1, MPI_INT, 0, 2, WORLD, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    add(&one, 0, 0);
    for (int found = 0; !found;)
        MPI_Iprobe(0, 3, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Recv(&note, 1, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
    add_and_overtake();
    reuse_buffer();
}

/* Sums of integers commute with each other, but not with the fetch. */
static void race_batches(void)
{
    steer_race();
    if (rank == 0)
        return;
    long seen;
    for (int i = 0; i < BATCH; i++)
        add(&one, 0, 0);
    MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
    gate_open(0);
    say("race fetched %ld", seen);
}

/* The rank that the timing names begins. */
static void *work(void *result)
{
    unsigned long *digest = result;
    if (rank != timing)
        gate_wait(0);
    for (int i = 0; i < ROUNDS; i++) {
        int target = (rank + i) % size;
        long seen = -1;
        add(&one, target, 0);
        MPI_Fetch_and_op(&one, &seen, MPI_LONG, target, 0, MPI_SUM, window);
        REQUIRE((i % 3 ? MPI_Win_flush(target, window) : MPI_Win_flush_all(window)) == 0);
        REQUIRE(seen > 0);
        *digest = 31 * *digest + (unsigned long)seen;
        gate_open(0);
    }
    return NULL;
}

static void work_in_threads(void)
{
    unsigned long digests[2] = {0};
    pthread_t other;
    pthread_create(&other, NULL, work, &digests[1]);
    work(&digests[0]);
    pthread_join(other, NULL);
    say("varies digests %lx %lx", digests[0], digests[1]);
}

static void crash(void)
{
    race_batches();
    MPI_Barrier(WORLD);
    if (rank == 1) {
        add(&one, 0, 0);
        raise(SIGSEGV);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int level = strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, level, &level);
    steer_start_world();
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    MPI_Barrier(WORLD);
    if (strcmp(mode, "race") == 0)
        race_batches();
    else if (strcmp(mode, "lax") == 0)
        be_lax();
    else if (strcmp(mode, "threads") == 0)
        work_in_threads();
    else if (strcmp(mode, "crash") == 0)
        crash();
    else
        use_forms();
    MPI_Barrier(WORLD);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
