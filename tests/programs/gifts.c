/* Everything that MPI can give a rank, on 3 ranks. Each result depends on other ranks, and is said.
 *
 * With an argument, rank 0 instead gets a bad index from rank 1 and crashes on it ("index"), or
 * every rank passes on GIFTS_VALUE ("pass"), or receives arrays that can be compressed ("arrays")
 * or so many mebibytes of noise (a number).
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/programs/race.h"

enum { N = 12, MEBIBYTE = 1 << 20 };

static int in[N], out[N], next, previous;
static MPI_Request request;

/* Says what came, and makes ready for the next call. */
static void show(const char *name)
{
    static int round;
    char line[N * 12];
    for (int i = 0, length = 0; i < N; i++) {
        length += sprintf(line + length, " %d", in[i]);
        in[i] = -rank - 1;
        out[i] = 1000 * round + 100 * rank + i;
    }
    round++;
    say("%s:%s", name, line);
}

static void await(const char *name)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    show(name);
}

static void datatypes(void)
{
    MPI_Datatype type;
    MPI_Status status;
    int elements;
    MPI_Type_vector(2, 2, 3, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 7, MPI_INT, next, 1, in, 2, type, previous, 1, WORLD, &status);
    MPI_Get_elements(&status, type, &elements);
    say("part of an item: %d elements from %d", elements, status.MPI_SOURCE);
    show("part of an item");
    MPI_Irecv(in, 2, type, previous, 2, WORLD, &request);
    MPI_Send(out, 1, type, next, 2, WORLD);
    MPI_Type_free(&type);
    await("freed datatype");

    MPI_Aint address;
    MPI_Get_address(&in[3], &address);
    MPI_Type_create_hindexed_block(1, 2, &address, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 2, MPI_INT, next, 3, MPI_BOTTOM, 1, type, previous, 3, WORLD, &status);
    MPI_Type_free(&type);
    show("MPI_BOTTOM");

    MPI_Irecv(in, 2, MPI_INT, previous, 4, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Send(out, 2, MPI_INT, next, 4, WORLD);
    MPI_Sendrecv(out, 1, MPI_INT, next, 4, in + 5, 1, MPI_INT, previous, 4, WORLD, &status);
    show("freed request");
}

static void collectives(void)
{
    const int counts[] = {1, 2, 3};
    const int places[] = {9, 0, 4};
    const int mine[] = {rank + 1, rank + 1, rank + 1};
    const int bytes[] = {36, 0, 16};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Bcast(rank == 1 ? out : in, 3, MPI_INT, 1, WORLD);
    show("Bcast");
    MPI_Igatherv(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, 2, WORLD, &request);
    await("Igatherv");
    MPI_Scatterv(out, counts, places, MPI_INT, in, rank + 1, MPI_INT, 0, WORLD);
    show("Scatterv");
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    show("Allgather in place");
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    show("Alltoall in place");
    MPI_Alltoallw(out, counts, bytes, types, in, mine, bytes, types, WORLD);
    show("Alltoallw");
    MPI_Iallreduce(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD, &request);
    await("Iallreduce in place");
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    show("Reduce_scatter");
    MPI_Scan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    show("Scan");
    MPI_Request two[2];
    MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, &two[0]);
    MPI_Iallreduce(out + 1, in + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, &two[1]);
    MPI_Waitall(2, two, MPI_STATUSES_IGNORE);
    show("complete at once");
}

static void groups(void)
{
    MPI_Group world;
    MPI_Group some;
    MPI_Group none;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{2, 0, -2}}, &some);
    MPI_Group_difference(some, world, &none);
    MPI_Group_size(some, &in[0]);
    MPI_Group_rank(some, &in[1]);
    MPI_Group_translate_ranks(world, 3, (int[]){0, 1, 2}, some, &in[2]);
    MPI_Group_compare(world, some, &in[5]);
    in[6] = none == MPI_GROUP_EMPTY;
    int *value;
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &value, &in[7]);
    in[8] = in[7] ? *value : 0;
    show("groups");
    MPI_Group_free(&some);
    MPI_Group_free(&world);
}

static void topologies(void)
{
    MPI_Comm comm;
    MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){0, 1}, 0, &comm);
    MPI_Cart_get(comm, 2, &in[0], &in[2], &in[4]);
    MPI_Cart_shift(comm, 0, 1, &in[6], &in[7]);
    MPI_Cart_rank(comm, (int[]){2, 5}, &in[8]);
    MPI_Comm_compare(comm, WORLD, &in[9]);
    show("grid");
    MPI_Ineighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, comm, &request);
    await("Ineighbor_allgather");
    MPI_Comm_free(&comm);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &size, 1, &next, &size, MPI_INFO_NULL, 0,
                                   &comm);
    MPI_Dist_graph_neighbors(comm, 1, &in[0], &in[2], 1, &in[4], &in[6]);
    show("graph");
    MPI_Neighbor_alltoall(out, 2, MPI_INT, in, 2, MPI_INT, comm);
    show("Neighbor_alltoall");
    MPI_Comm_free(&comm);
}

static void files(void)
{
    MPI_File file;
    MPI_Offset length;
    MPI_Status status;
    MPI_File_open(WORLD, "gifts.data", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 2L * rank, out, 2, MPI_INT, &status);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    MPI_File_read_at(file, 1, in, N - 2, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &in[N - 2]);
    MPI_File_get_size(file, &length);
    in[N - 1] = (int)length;
    show("short read");
    MPI_File_iread_at(file, 2L * next, in, 2, MPI_INT, &request);
    await("iread_at");
    MPI_File_read_all_begin(file, in, 3, MPI_INT);
    MPI_File_read_all_end(file, in, &status);
    show("split read");
    MPI_File_close(&file);
    say("missing file: %d",
        MPI_File_open(WORLD, "no/such", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
}

static void windows(void)
{
    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    int *memory;
    MPI_Win_get_attr(window, MPI_WIN_BASE, &memory, &in[0]);
    REQUIRE(in[0] && memory == in);
    for (int round = 0; round < 2; round++) {
        MPI_Win_fence(0, window);
        MPI_Put(&rank, 1, MPI_INT, next, 4, 1, MPI_INT, window);
        MPI_Win_fence(0, window);
        show("Put of the same value again");
    }
    MPI_Win_free(&window);

    MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    memcpy(memory, out, sizeof out);
    MPI_Win_sync(window);
    MPI_Barrier(WORLD);
    MPI_Get(in, 2, MPI_INT, next, 0, 2, MPI_INT, window);
    MPI_Rget(in + 2, 2, MPI_INT, previous, 0, 2, MPI_INT, window, &request);
    MPI_Fetch_and_op(&size, in + 4, MPI_INT, next, 5, MPI_SUM, window);
    MPI_Win_flush(next, window);
    await("Get");
    MPI_Barrier(WORLD);
    MPI_Win_sync(window);
    say("added to: %d", memory[5]);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void crash_on_index(void)
{
    double began = MPI_Wtime();
    int index = rank == 1 ? 1 << 30 : 1;
    for (int i = 0; i < 20 && rank == 2; i++)
        MPI_Send(&index, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 1)
        MPI_Send(&index, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i < 19 && rank == 0; i++)
        MPI_Recv(&in[0], 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) {
        MPI_Recv(&in[1], 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* the bad receive */
        MPI_Recv(&in[2], 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        REQUIRE(MPI_Wtime() >= began);
        ((volatile int *)out)[in[1]] = 1; /* the crash */
    }
    MPI_Barrier(WORLD);
}

static void noise(int mebibytes)
{
    static unsigned long words[MEBIBYTE / sizeof(long)];
    unsigned long state = 1;
    for (int i = 0; i < mebibytes; i++) {
        for (size_t j = 0; j < MEBIBYTE / sizeof(long) && rank == 1; j++)
            words[j] = state = (state ^ state >> 29) * 0x9e3779b97f4a7c15U + 1;
        MPI_Bcast(words, MEBIBYTE, MPI_BYTE, 1, WORLD);
    }
    say("last word: %lx", words[0]);
}

/* Sparse arrays and counting ones take turns, and begin anywhere in a block of the extract. */
static void arrays(void)
{
    enum { COUNT = 150001, ROUNDS = 8 };
    static unsigned numbers[COUNT];
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < COUNT && rank == 1; i++)
            numbers[i] = round % 2 ? round + i : i % 61 ? 0 : i * 0x9e3779b9U;
        MPI_Bcast(numbers, COUNT, MPI_UNSIGNED, 1, WORLD);
        unsigned sum = 0;
        for (unsigned i = 0; i < COUNT; i++)
            sum = 31 * sum + numbers[i];
        say("sum: %x", sum);
    }
}

int main(int argc, char **argv)
{
    struct timespec early;
    clock_gettime(CLOCK_REALTIME, &early);
    steer_init();
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    if (argc < 2) {
        say("clocks: %ld %a", early.tv_nsec, MPI_Wtime());
        void (*const parts[])(void) = {datatypes, collectives, groups, topologies, files, windows};
        show("start");
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
            parts[i]();
    } else if (strcmp(argv[1], "index") == 0) {
        crash_on_index();
    } else if (strcmp(argv[1], "pass") == 0) {
        const char *text = getenv("GIFTS_VALUE");
        out[0] = text ? text[0] : 0;
        MPI_Allreduce(out, in, text ? (int)strlen(text) : 1, MPI_INT, MPI_SUM, WORLD); /* passed */
    } else if (strcmp(argv[1], "arrays") == 0) {
        arrays();
    } else {
        noise((int)strtol(argv[1], NULL, 10));
    }
    return MPI_Finalize();
}
