/* Calls mpirr's hooks from where there is little room or little is allowed. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { ROUNDS = 40000, STACK = 32 << 10, PAINT = 0x5a };

static unsigned long digest;

/* Enough of each, and irregular enough, to fill several blocks. */
static void read_clocks(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        struct timespec now;
        struct rusage usage;
        unsigned entropy = 0;
        clock_gettime(CLOCK_MONOTONIC, &now);
        getrusage(RUSAGE_SELF, &usage);
        REQUIRE(getrandom(&entropy, sizeof entropy, 0) > 0);
        digest =
            digest * 31 + (unsigned long)now.tv_nsec + entropy + (unsigned long)(MPI_Wtime() * 1e6);
    }
}

static void pass_messages(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        int in = 0;
        MPI_Request requests[2];
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Isend(&i, 1, MPI_INT, rank, i % 9973, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        digest = digest * 31 + (unsigned long)in;
    }
}

/* Runs the work as a coroutine, and prints how much of its stack was used. */
static void measure(const char *name, void (*work)(void))
{
    static ucontext_t home, away;
    unsigned char *guard = mmap(NULL, 5 * STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char *stack = guard + 4 * STACK;
    mprotect(stack, STACK, PROT_READ | PROT_WRITE);
    memset(stack, PAINT, STACK);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    away.uc_link = &home;
    makecontext(&away, work, 0);
    swapcontext(&home, &away);
    int unused = 0;
    while (stack[unused] == PAINT)
        unused++;
    say("%s %lu", name, digest);

    char path[4096];
    snprintf(path, sizeof path, "%s/used.%s", getenv("STEER_DIR"), name);
    FILE *file = fopen(path, "w");
    fprintf(file, "%d\n", STACK - unused);
    fclose(file);
}

static void *read_clocks_in_thread(void *unused)
{
    volatile char frame[4000] = {0};
    for (int i = 0; i < 4 * ROUNDS; i++) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        digest = digest * 31 + (unsigned long)(now.tv_nsec + frame[0]);
    }
    return unused;
}

static void use_small_stacks(void)
{
    measure("clocks", read_clocks);
    measure("messages", pass_messages);
    pthread_t thread;
    pthread_attr_t settings;
    pthread_attr_init(&settings);
    pthread_attr_setstacksize(&settings, 16 << 10);
    REQUIRE(pthread_create(&thread, &settings, read_clocks_in_thread, NULL) == 0);
    pthread_join(thread, NULL);
    say("thread %lu", digest);
}

static void leave(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler) */
    exit(7);
}

/* The recorder spends most of this loop's time on sealing blocks. */
static void exit_in_handler(void)
{
    signal(SIGALRM, leave);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    for (;;)
        digest += (unsigned long)MPI_Wtime();
}

/* Says whether the program's MPI_T_finalize was the last. */
static void finalize_tools(void)
{
    int count;
    MPI_T_finalize();
    say("MPI_T is %s", MPI_T_cvar_get_num(&count) == MPI_SUCCESS ? "open" : "closed");
}

int main(int argc, char **argv)
{
    int level;
    if (strcmp(argv[1], "tools-before") == 0)
        MPI_T_init_thread(MPI_THREAD_FUNNELED, &level);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    steer_start(WORLD);
    if (strcmp(argv[1], "tools-after") == 0)
        MPI_T_init_thread(MPI_THREAD_FUNNELED, &level);
    if (strcmp(argv[1], "stacks") == 0)
        use_small_stacks();
    else if (strcmp(argv[1], "exit") == 0)
        exit_in_handler();
    else
        finalize_tools();
    return MPI_Finalize();
}
