/* Values with known histories, for `mpirr origin`, on three ranks. The argument chooses one:
 *
 *   messages     one value goes through each kind of send, receive and copy in turn
 *   collectives  and through each flow of a collective, and then into a sum
 *   reductions   one rank's part of a sum is not a number; and a put into a window
 *   stores       one rank writes in ways that are hard to tell apart
 *
 * Every buffer holds the same value in every place, so only the right path leads to the store that
 * is marked. Each rank's heap depends on its real pid, and so differs in every replay.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { VALUE = 4242, LENGTH = 24 };

static int rank;
long *result;

__attribute__((noinline)) static void done(void)
{
    __asm__ volatile("" : : : "memory");
}

/* MPI's allocations move the heap in the same way, but not for certain. */
static void shift_heap(void)
{
    static uintptr_t seed;
    if (!seed)
        __asm__ volatile("mov $39, %%eax; syscall" : "=a"(seed) : : "rcx", "r11");
    static void *volatile block;
    block = valloc(4096 * (1 + seed % 23));
    (void)block;
}

static long *fresh(void)
{
    long *buffer = malloc(40000);
    for (int i = 0; i < LENGTH; i++)
        buffer[i] = VALUE; /* a decoy */
    return buffer;
}

static MPI_Datatype every(int stride, int count)
{
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

static void messages(void)
{
    long *a = fresh();
    long *b = fresh();
    long on_stack[LENGTH] = {0};
    MPI_Request requests[2];
    if (rank == 2) {
        MPI_Send(a, 1, every(3, 4), 1, 7, WORLD);
        a[6] = VALUE; /* the store of messages */
        MPI_Send(a, 1, every(3, 4), 1, 7, WORLD);
        a[6] = VALUE;
        MPI_Send(a, 1, MPI_LONG, 1, 7, WORLD);
    } else if (rank == 1) {
        MPI_Datatype type = every(2, 4);
        MPI_Recv_init(a, 1, type, MPI_ANY_SOURCE, 7, WORLD, requests);
        MPI_Type_free(&type);
        for (int i = 0; i < 3; i++) { /* the last message is too short to reach a[4] */
            MPI_Start(requests);
            MPI_Wait(requests, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(requests);
        int position = 3;
        MPI_Pack(a, 1, every(4, 2), b, 100, &position, WORLD);
        MPI_Isend(b, position, MPI_PACKED, 0, 8, WORLD, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    } else {
        MPI_Message message;
        MPI_Mprobe(1, 8, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(a, 100, MPI_PACKED, &message, MPI_STATUS_IGNORE);
        int position = 3;
        MPI_Unpack(a, 100, &position, on_stack, 1, every(5, 2), WORLD);
        memcpy(b, on_stack + 3, (size_t)position * 2);
        result = realloc(b, 1 << 20);
        result += 2;
    }
}

static void collectives(void)
{
    MPI_Comm backwards;
    MPI_Comm ring;
    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){1}, 0, &ring);
    long *a = fresh();
    long *b = fresh();
    long *c = fresh();
    long *d = fresh();
    long *e = fresh();
    MPI_Request request;
    if (rank == 2)
        a[3] = VALUE;                                                /* the store of collectives */
    MPI_Scatter(a, 2, MPI_LONG, b, 2, MPI_LONG, 0, backwards);       /* to rank 1's b[1] */
    MPI_Alltoall(b, 1, MPI_LONG, c, 1, MPI_LONG, ring);              /* to rank 1's c[1] */
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_LONG, c, 1, MPI_LONG, WORLD); /* to each c[1] */
    MPI_Neighbor_alltoall(c, 1, MPI_LONG, d, 1, MPI_LONG, ring);     /* rank 0's to rank 1's d[0] */
    MPI_Igatherv(d, 2, MPI_LONG, e, (int[]){2, 2, 2}, (int[]){0, 9, 4}, MPI_LONG, 2, WORLD,
                 &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* to rank 2's e[9] */
    MPI_Bcast(e + 8, 3, MPI_LONG, 2, WORLD);
    if (rank == 1)
        e[9] = 1; /* the other contribution */
    MPI_Allreduce(MPI_IN_PLACE, e + 8, 2, MPI_LONG, MPI_SUM, WORLD);
    result = e + 9;
}

double total;
long exposed;

static void reductions(void)
{
    MPI_Win window;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 1)
        MPI_Put(&(long){VALUE}, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    volatile double own = rank + 0.5;
    if (rank == 1)
        own = own / (rank - 1) * 0; /* the store of reductions */
    MPI_Allreduce((double *)&own, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* the sum */
}

volatile long same, hot, threads, untouched = 5;
char text[8];

static void *work(void *unused)
{
    threads = 3; /* the store of a thread */
    return unused;
}

static void stores(void)
{
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 2000; i++)
            hot += 1; /* the hot store */
        MPI_Barrier(MPI_COMM_SELF);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (read(open("/proc/self/exe", O_RDONLY), text, 4) != 4) /* the read */
        abort();
    for (int i = 0; i < 4; i++) {
        /* NOLINTNEXTLINE(bugprone-branch-clone) */
        if (i == 1)
            same = 1; /* the store of round 1 */
        else
            same = 1;
        printf("rank %d is in round %d\n", rank, i); /* the print */
        done();
    }
    if (rank == 2)
        fprintf(stderr, "rank 2 complains\n"); /* the complaint */
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    shift_heap();
    if (argc > 2 && rank == 2)
        MPI_Barrier(MPI_COMM_SELF); /* the stray call */
    if (strcmp(argv[1], "messages") == 0)
        messages();
    else if (strcmp(argv[1], "collectives") == 0)
        collectives();
    else if (strcmp(argv[1], "reductions") == 0)
        reductions();
    else
        stores();
    done();
    MPI_Finalize();
    return 0;
}
