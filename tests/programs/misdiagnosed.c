/* Faults that are easy to miss or to blame on the wrong thing. The first argument chooses one. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, value;
static const char *argument;

/* The argument is a file that outlasts the runs of a hunt. */
static int is_first_run(void)
{
    int is_first = rank == 0 && open(argument, O_WRONLY | O_CREAT | O_EXCL, 0666) >= 0;
    MPI_Bcast(&is_first, 1, MPI_INT, 0, WORLD);
    return is_first;
}

static void crossed(void)
{
    MPI_Comm comms[2];
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_dup(WORLD, &comms[1]);
    int swaps = is_first_run() && rank == 1;
    MPI_Barrier(comms[swaps]);
    MPI_Barrier(comms[!swaps]);
}

static void stick(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    while (value)
        pause();
}

/* A hang with no cycle. */
static void stuck(void)
{
    MPI_Op operation;
    MPI_Op_create(stick, 1, &operation);
    value = is_first_run();
    MPI_Allreduce(&rank, &(int){0}, 1, MPI_INT, operation, WORLD);
}

/* Ranks that each test their own clock against a limit may leave the loop at different steps. */
static void limit(void)
{
    MPI_Barrier(WORLD);
    for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.25;) {
        usleep(100000);
        MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_MIN, WORLD);
    }
    MPI_Barrier(WORLD);
}

static void files(void)
{
    if (rank == 0)
        close(open("flag", O_WRONLY | O_CREAT, 0666));
    else
        value = access("flag", F_OK);
}

/* Counts the times that this thread has slept, which the machine's load does not change. */
static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Says whether the rank was put to sleep while it looked at a clock, or at a file. */
static void looks(void)
{
    enum { LOOKS = 4 };
    long before = sleeps();
    for (int i = 0; i < LOOKS; i++)
        value = strcmp(argument, "clock") == 0 ? MPI_Wtime() > 0 : access(".", F_OK);
    printf("%s\n", sleeps() > before ? "slept" : "awake");
}

static void reads(void)
{
    value = access("flag", F_OK);
}

static void entropy(void)
{
    value = (int)getrandom(&value, 1, 0);
}

static void pid(void)
{
    value = getpid();
}

static void count_signal(int number)
{
    value = number;
}

static void timer(void)
{
    signal(SIGALRM, count_signal);
    ualarm(1000, 0);
    while (!*(volatile int *)&value)
        usleep(1000);
}

static void *send_one(void *unused)
{
    MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    return unused;
}

static void senders(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (rank == 0)
            MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        else
            pthread_create(&threads[i], NULL, send_one, NULL);
    for (int i = 0; i < 2 && rank; i++)
        pthread_join(threads[i], NULL);
}

static void lone(void)
{
    if (rank != 0)
        MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
}

/* It ends only if the root can leave the broadcast before the other rank has come. */
static void eager(void)
{
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
}

static void skips(void)
{
    MPI_Barrier(WORLD);
    if (rank != 1)
        MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Comm copy;
    if (rank == 1)
        MPI_Gather(&rank, 1, MPI_INT, (int[3]){0}, 1, MPI_INT, 1, WORLD);
    MPI_Comm_dup(WORLD, &copy);
}

static void behind(void)
{
    if (rank == 0)
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void exchange(MPI_Comm comm, int tag)
{
    if (rank)
        MPI_Ssend(&value, 1, MPI_INT, 0, tag, comm);
    else
        MPI_Recv(&value, 1, MPI_INT, 1, tag, comm, MPI_STATUS_IGNORE);
}

/* One rank is enough, and needs no second processor. */
static void channels(void)
{
    for (int i = 0; i < atoi(argument); i++) {
        MPI_Comm copy = WORLD;
        if (i % 4 == 0)
            MPI_Comm_dup(WORLD, &copy);
        MPI_Sendrecv(&i, 1, MPI_INT, 0, i, &value, 1, MPI_INT, 0, i, copy, MPI_STATUS_IGNORE);
        if (i % 4 == 0)
            MPI_Comm_free(&copy);
    }
}

/* On the last but one of many communicators, each rank takes itself for the root. */
static void roots(void)
{
    enum { COMMS = 300 };
    for (int i = 1; i <= COMMS; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy);
        MPI_Bcast(&value, 0, MPI_INT, i == COMMS - 1 ? rank : 0, copy);
        MPI_Comm_free(&copy);
    }
}

static void payloads(void)
{
    const char *change = getenv("CHANGE") ? getenv("CHANGE") : "";
    struct {
        double cut;
        int32_t dim, padding;
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker) */
    } own = {0.5, 2 + !strcmp(change, "member"), strcmp(change, "padding") ? 0x7ffd : 0x55e1},
      all[2];
    double numbers[100] = {1, strcmp(change, "number") ? 2.5 : 2.75};
    numbers[99] = !strcmp(change, "long");
    MPI_Allgather(&own, sizeof own, MPI_CHAR, all, sizeof own, MPI_CHAR, WORLD);
    MPI_Sendrecv_replace(all, sizeof all, MPI_BYTE, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(numbers, 3, MPI_DOUBLE, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(numbers, 100, MPI_DOUBLE, 0, WORLD);
}

#ifdef LIBRARY
int chosen_tag(void);
#else
#define chosen_tag() (getenv("CHANGE") != NULL)
#endif

static void tagged(void)
{
    exchange(WORLD, chosen_tag());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"crossed", crossed}, {"stuck", stuck},       {"limit", limit},
                 {"looks", looks},     {"files", files},       {"reads", reads},
                 {"entropy", entropy}, {"pid", pid},           {"signal", timer},
                 {"senders", senders}, {"lone", lone},         {"eager", eager},
                 {"skips", skips},     {"behind", behind},     {"channels", channels},
                 {"roots", roots},     {"payloads", payloads}, {"tagged", tagged}};
    int level = strcmp(argv[1], "senders") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    argument = argv[2];
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    MPI_Finalize();
}
