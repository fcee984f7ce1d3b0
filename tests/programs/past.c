/* A rank with a past that is hard to run again. Each argument names a kind of work, which is done
 * ROUNDS times. `mark` and `watched` give a debugger places to stop at. */
#include <cpuid.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif

enum { ROUNDS = 3, CELLS = 4096, BLOCK = 8 << 20, THREADS = 3 };

long marks;
volatile long watched, hot, early;
double cells[CELLS];
static volatile int flag;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

APART void mark(void)
{
    marks++;
}

APART static void vectors(void)
{
    for (long sweep = 0; sweep < 60000; sweep++)
        for (int i = 0; i < CELLS; i++)
            cells[i] = cells[i] * 0.999 + i;
}

/* At its loop's head, only memory tells one moment from another. */
APART static void memory(void)
{
    static long left;
    left = 30000000;
    __asm__ volatile("1: decq %0; jnz 1b" : "+m"(left));
}

APART static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void calls(void)
{
    cells[0] += (double)fibonacci(35);
}

static void stores(void)
{
    for (long i = 0; i < 50000000; i++)
        hot = hot + 1;
}

static void strings(void)
{
    char *block = malloc(BLOCK);
    for (int i = 0; i < 100; i++) {
        void *to = block;
        size_t count = BLOCK;
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(i) : "memory");
    }
    char middle = block[BLOCK / 2]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
    cells[1] += middle;
    free(block);
}

/* What the extract does not hold, and so differs in each run. */
static void kernel(void)
{
    long entropy[2] = {0};
    for (int i = 0; i < 100; i++) {
        long result;
        __asm__ volatile("syscall"
                         : "=a"(result)
                         : "a"(SYS_getrandom), "D"(entropy), "S"(sizeof entropy), "d"(0)
                         : "rcx", "r11", "memory");
        cells[2] += (double)entropy[1];
    }
    int ends[2];
    long value = watched + 1000;
    if (pipe(ends) || write(ends[1], &value, 8) != 8 || read(ends[0], (long *)&watched, 8) != 8)
        abort();
    close(ends[0]);
    close(ends[1]);
}

/* cpuid tells which processor runs it. */
static void processors(void)
{
    for (unsigned long mask = 1; mask <= 2; mask++) {
        unsigned a, b, c, d;
        __asm__ volatile("syscall"
                         : "=a"(a)
                         : "a"(SYS_sched_setaffinity), "D"(0), "S"(sizeof mask), "d"(&mask)
                         : "rcx", "r11", "memory");
        __cpuid(1, a, b, c, d);
        cells[3] = cells[3] * 3 + b;
    }
    unsigned long all = ~0UL;
    syscall(SYS_sched_setaffinity, 0, sizeof all, &all);
}

static void mappings(void)
{
    long *shared = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long *own = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shared[9] = own[9] = marks;
    mark();
    own = mremap(own, 4096, BLOCK, MREMAP_MAYMOVE);
    cells[4] += (double)(shared[9]++ + own[9]);
    munmap(shared, BLOCK);
    munmap(own, BLOCK);
}

static void on_signal(int number)
{
    watched += number;
    mark();
    flag = 1;
}

static void signals(void)
{
    signal(SIGALRM, on_signal);
    raise(SIGALRM);
    flag = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 5000}}, NULL);
    while (!flag)
        hot++;
}

static void children(void)
{
    int status;
    if (fork() == 0)
        _exit(7);
    wait(&status);
    cells[5] += status;
}

static void *take_turns(void *unused)
{
    for (int i = 0; i < 2; i++) {
        pthread_mutex_lock(&lock);
        cells[6] += (double)fibonacci(27);
        watched++;
        mark();
        pthread_mutex_unlock(&lock);
        usleep(100);
    }
    return unused;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, take_turns, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

static void *raise_flag(void *unused)
{
    watched++;
    flag = 1;
    return unused;
}

static void spinning(void)
{
    pthread_t other;
    flag = 0;
    pthread_create(&other, NULL, raise_flag, NULL);
    while (!flag)
        ;
    pthread_join(other, NULL);
}

static void openmp(void)
{
#pragma omp parallel for schedule(dynamic) num_threads(THREADS)
    for (int i = 0; i < 4; i++) {
        cells[8 + i] += (double)fibonacci(27);
#pragma omp critical
        mark();
    }
}

static void unrepeatable(void)
{
    unsigned long value;
    __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(value));
    cells[7] += (double)value;
}

/* It rewrites all of its memory in each of many intervals between checkpoints. */
static void large(void)
{
    static long block[BLOCK / 2];
    for (int sweep = 0; sweep < 8; sweep++) {
        for (size_t i = 0; i < BLOCK / 2; i += 512)
            ((volatile long *)block)[i]++;
        calls();
    }
}

/* It lasts until the test has made the file. */
static void waiting(void)
{
    while (access("enough", F_OK) != 0)
        calls();
}

#define WORK(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
static const struct {
    const char *name;
    void (*work)(void);
} kinds[] = {WORK(vectors), WORK(memory),   WORK(calls),        WORK(stores),
             WORK(strings), WORK(kernel),   WORK(processors),   WORK(mappings),
             WORK(signals), WORK(children), WORK(threads),      WORK(spinning),
             WORK(openmp),  WORK(large),    WORK(unrepeatable), WORK(waiting)};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    early = 42; /* the early store */
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 1; i < argc; i++) {
            for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
                if (strcmp(argv[i], kinds[k].name) == 0)
                    kinds[k].work(); /* the work */
            mark();                  /* after the work */
            watched++;
            MPI_Barrier(MPI_COMM_WORLD);
        }
        printf("round %d is done\n", round);
        fflush(stdout);
    }
    MPI_Finalize();
    return 0;
}
