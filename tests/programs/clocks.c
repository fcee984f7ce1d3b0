/* Reads every clock and source of entropy, before, during and after MPI, and prints every bit.
 *
 *   all       each source in each place
 *   spin S    READS reads of source S in a loop
 *   branch    sends for as long as the clock says
 *   signals   reads in a signal handler, while it allocates
 *   jumps     a signal handler jumps out of a loop of reads, while another thread reads too
 *   fork      a child reads, and a parent that it must not disturb
 *   library L reads through the library at L
 *   allocate  reads between allocations of many sizes
 *   crash     reads, and then dies of SIGKILL
 *   timers    reads once between calls; more often if TIMERS is set
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <inttypes.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "tests/programs/steer.h"

enum { READS = 200000, THREADS = 3, BIG_ENTROPY = 40000 };

static uint64_t mix(uint64_t hash, const void *data, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    return hash;
}

#define MIXED(value) mix(1, &(value), sizeof(value))

static uint64_t by_wtime(void)
{
    double now = MPI_Wtime();
    return MIXED(now);
}

static uint64_t by_pmpi_wtime(void)
{
    double now = PMPI_Wtime();
    return MIXED(now);
}

static uint64_t by_time(void)
{
    time_t now;
    REQUIRE(time(&now) == now);
    return (uint64_t)now;
}

static uint64_t by_gettimeofday(void)
{
    struct timeval now;
    REQUIRE(gettimeofday(&now, NULL) == 0);
    return MIXED(now);
}

static uint64_t by_clock_id(clockid_t clock)
{
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0);
    return MIXED(now);
}

static uint64_t by_clock_gettime(void)
{
    return by_clock_id(CLOCK_MONOTONIC);
}

static uint64_t by_other_clocks(void)
{
    clockid_t own;
    struct timespec now;
    REQUIRE(pthread_getcpuclockid(pthread_self(), &own) == 0);
    REQUIRE(clock_gettime(1000, &now) == -1);
    REQUIRE(timespec_get(&now, TIME_UTC) == TIME_UTC);
    return MIXED(now) + by_clock_id(own) + by_clock_id(CLOCK_PROCESS_CPUTIME_ID) +
           by_clock_id(CLOCK_MONOTONIC_RAW) + by_clock_id(CLOCK_BOOTTIME);
}

static uint64_t by_clock(void)
{
    return (uint64_t)clock();
}

static uint64_t by_times(void)
{
    struct tms used;
    return (uint64_t)times(&used) + MIXED(used);
}

static uint64_t by_getrusage(void)
{
    struct rusage used;
    REQUIRE(getrusage(RUSAGE_SELF, &used) == 0);
    return MIXED(used);
}

static uint64_t by_getrandom(void)
{
    char bytes[BIG_ENTROPY];
    REQUIRE(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
    return MIXED(bytes);
}

static uint64_t by_syscall(void)
{
    uint64_t number;
    struct timespec now;
    REQUIRE(syscall(SYS_getrandom, &number, sizeof number, 0) == sizeof number);
    REQUIRE(syscall(SYS_clock_gettime, CLOCK_REALTIME, &now) == 0);
    return number + MIXED(now);
}

static uint64_t by_getentropy(void)
{
    uint64_t number;
    REQUIRE(getentropy(&number, sizeof number) == 0);
#if __GLIBC_PREREQ(2, 36)
    uint64_t more;
    arc4random_buf(&more, sizeof more);
    number += more + arc4random() + arc4random_uniform(1000000);
#endif
    return number;
}

/* _FORTIFY_SOURCE calls this for flags that are not constant. */
int open_fortified(const char *path, int flags) __asm__("__open_2");

static uint64_t read_and_close(int fd)
{
    uint64_t number;
    REQUIRE(read(fd, &number, sizeof number) == sizeof number);
    close(fd);
    return number;
}

static uint64_t by_device_otherwise(void)
{
    int first = openat(AT_FDCWD, "/dev/urandom", O_RDONLY);
    int second = open_fortified("/dev/urandom", O_RDONLY);
    FILE *stream = fopen("/dev/urandom", "r");
    REQUIRE(stream != NULL);
    uint64_t number = read_and_close(first);
    number += read_and_close(second);
    number += (uint64_t)getc(stream);
    number += (uint64_t)fgetc(stream) << 8;
    fclose(stream);
    return number;
}

/* The last file gets the descriptor that the device had, and must be left alone. */
static uint64_t by_device(void)
{
    uint64_t numbers[2];
    FILE *stream = fopen("/dev/random", "r");
    REQUIRE(stream && fread(numbers, 2, 4, stream) == 4);
    fclose(stream);
    int fd = open("/dev/urandom", O_RDONLY);
    REQUIRE(read(fd, &numbers[1], sizeof *numbers) == sizeof *numbers);
    close(fd);

    char text[16] = "";
    fd = open("/proc/self/stat", O_RDONLY);
    REQUIRE(read(fd, text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid());
    close(fd);
    return MIXED(numbers);
}

static const struct {
    const char *name;
    uint64_t (*read)(void);
    bool needs_mpi;
} sources[] = {
    {"MPI_Wtime", by_wtime, true},
    {"PMPI_Wtime", by_pmpi_wtime, true},
    {"time", by_time, false},
    {"gettimeofday", by_gettimeofday, false},
    {"clock_gettime", by_clock_gettime, false},
    {"other_clocks", by_other_clocks, false},
    {"clock", by_clock, false},
    {"times", by_times, false},
    {"getrusage", by_getrusage, false},
    {"getrandom", by_getrandom, false},
    {"device_otherwise", by_device_otherwise, false},
    {"device", by_device, false},
    {"syscall", by_syscall, false},
    {"getentropy", by_getentropy, false},
};

enum { SOURCES = sizeof sources / sizeof *sources };

typedef struct {
    uint64_t values[SOURCES];
} Sample;

static Sample take(bool has_mpi)
{
    Sample sample = {{0}};
    for (int i = 0; i < SOURCES; i++)
        if (has_mpi || !sources[i].needs_mpi)
            sample.values[i] = sources[i].read();
    return sample;
}

static void show(const char *place, Sample sample)
{
    for (int i = 0; i < SOURCES; i++)
        if (sample.values[i])
            say("%s %s %" PRIx64, sources[i].name, place, sample.values[i]);
}

static void *in_thread(void *sample)
{
    for (int i = 0; i < 3; i++)
        *(Sample *)sample = take(false);
    return NULL;
}

static int in_c11_thread(void *sample)
{
    return in_thread(sample) != NULL;
}

static void read_in_threads(void)
{
    Sample samples[THREADS + 1];
    pthread_t threads[THREADS];
    thrd_t last;
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, in_thread, &samples[i]) == 0);
    REQUIRE(thrd_create(&last, in_c11_thread, &samples[THREADS]) == thrd_success);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(thrd_join(last, NULL) == thrd_success);
    for (int i = 0; i <= THREADS; i++)
        show("in a thread", samples[i]);
}

static void spin(const char *name)
{
    uint64_t hash = 0;
    for (int i = 0; i < SOURCES; i++)
        for (int j = 0; j < READS && strcmp(name, sources[i].name) == 0; j++)
            hash = 31 * hash + sources[i].read();
    say("%s %" PRIx64, name, hash);
}

static void branch(void)
{
    int count = 0;
    for (double end = MPI_Wtime() + 0.02; rank == 0 && MPI_Wtime() < end; count++)
        MPI_Send(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Send(&count, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    for (MPI_Status status = {0}; rank == 1 && status.MPI_TAG == 0;)
        MPI_Recv(&count, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    say("messages %d", count);
}

static double forwards(void)
{
    static double latest;
    double now = MPI_Wtime();
    REQUIRE(now >= latest);
    return latest = now;
}

/* With TIMERS=wait, an added loop waits for a time past every one that was recorded. */
static void timers(const char *added)
{
    for (int step = 0; step < 10; step++) {
        say("step %d at %a", step, forwards());
        for (int i = 0; i < 3 && added; i++) {
            usleep(1000);
            forwards();
            by_gettimeofday();
        }
        if (added && strcmp(added, "wait") == 0 && step == 5)
            for (double end = forwards() + 0.3; forwards() < end;)
                usleep(1000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static volatile sig_atomic_t handled;

static void on_alarm(int number)
{
    (void)number;
    struct timespec now;
    for (int i = 0; i < 2000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    handled++;
}

/* With a second thread, malloc takes a lock, and to enter it again would be a deadlock. */
static void signals(void)
{
    Sample sample;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, in_thread, &sample) == 0);
    pthread_join(thread, NULL);
    signal(SIGUSR1, on_alarm);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int i = 0; i < 400; i++) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
        while (handled == i) {
            void *volatile memory = malloc(5000);
            free(memory);
        }
    }
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static void jumps(void)
{
    signal(SIGUSR1, jump_out);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (volatile int i = 0; i < 100; i++) {
        Sample sample;
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, in_thread, &sample) == 0);
        pthread_join(thread, NULL);
        if (sigsetjmp(way_out, true))
            continue;
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 500000}, NULL);
        for (;;)
            by_clock_gettime();
    }
}

static void forks(void)
{
    struct timespec before;
    struct timespec after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    pid_t child = fork();
    if (child == 0) {
        take(false);
        clock_gettime(CLOCK_MONOTONIC, &after);
        exit(after.tv_sec < before.tv_sec);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    show("after a fork", take(false));
}

static void read_through(const char *library)
{
    long (*stopwatch_read)(void);
    *(void **)&stopwatch_read = dlsym(dlopen(library, RTLD_NOW), "stopwatch_read");
    REQUIRE(stopwatch_read != NULL);
    say("library %ld", stopwatch_read());
}

static void allocate(void)
{
    for (size_t bytes = 1000; bytes < 100000; bytes += bytes / 4) {
        void *volatile memory = malloc(bytes);
        say("after %zu bytes %" PRIx64, bytes, by_clock_gettime());
        free(memory);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "all";
    bool all = strcmp(mode, "all") == 0;
    Sample early = all ? take(false) : (Sample){{0}};
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    steer_start(MPI_COMM_WORLD);
    if (all) {
        show("before Init", early);
        MPI_Wtime(); /* Open MPI's first is always 0 */
        show("after Init", take(true));
        fesetround(FE_UPWARD);
        show("rounding up", take(true));
        fesetround(FE_TONEAREST);
        read_in_threads();
    } else if (strcmp(mode, "spin") == 0) {
        spin(argv[2]);
    } else if (strcmp(mode, "branch") == 0) {
        branch();
    } else if (strcmp(mode, "timers") == 0) {
        timers(getenv("TIMERS"));
    } else if (strcmp(mode, "signals") == 0) {
        signals();
    } else if (strcmp(mode, "fork") == 0) {
        forks();
    } else if (strcmp(mode, "jumps") == 0) {
        jumps();
    } else if (strcmp(mode, "library") == 0) {
        read_through(argv[2]);
    } else if (strcmp(mode, "allocate") == 0) {
        allocate();
    } else {
        spin("MPI_Wtime");
        show("last", take(true));
        raise(SIGKILL);
    }
    MPI_Finalize();
    if (all)
        show("after Finalize", take(false));
    return 0;
}
