#include "tests/programs/steer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_ROUNDS = 4096, MAX_RANKS = 64 };

int rank, size, timing;
void (*gate_pastime)(void);

static atomic_char (*gates)[GATES];
static int rounds, patience, said_fd = STDOUT_FILENO;

/* A replay gives getpid its recorded answer, but not this other name of it. */
extern pid_t real_pid(void) __asm__("__getpid");

static int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

static int create(const char *dir, const char *name, int number, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%d", dir, name, number);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
    REQUIRE(fd >= 0);
    return fd;
}

/* A first message may need its receiver to make progress, which a rank at a gate does not. */
static void connect_all(MPI_Comm comm)
{
    char out[MAX_RANKS] = {0};
    char in[MAX_RANKS];
    REQUIRE(size <= MAX_RANKS);
    MPI_Alltoall(out, 1, MPI_CHAR, in, 1, MPI_CHAR, comm);
}

void steer_start(MPI_Comm comm)
{
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    timing = setting("STEER_TIMING", 0);
    patience = setting("STEER_PATIENCE", INT_MAX);
    const char *dir = getenv("STEER_DIR");
    if (dir) {
        int fd = create(dir, "gates", 0, 0);
        REQUIRE(ftruncate(fd, MAX_ROUNDS * sizeof *gates) == 0);
        gates = mmap(NULL, MAX_ROUNDS * sizeof *gates, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        REQUIRE(gates != MAP_FAILED);
        close(fd);
        said_fd = create(dir, "said", rank, O_APPEND | O_TRUNC);
        fd = create(dir, "pid", rank, O_TRUNC);
        dprintf(fd, "%d", real_pid());
        close(fd);
    }
    connect_all(comm);
}

void steer_start_world(void)
{
    steer_start(MPI_COMM_WORLD);
}

void steer_init(void)
{
    MPI_Init(NULL, NULL);
    steer_start_world();
}

void steer_round(void)
{
    REQUIRE(++rounds < MAX_ROUNDS);
}

void gate_open(int gate)
{
    if (gates)
        gates[rounds][gate] = 1;
}

void gate_wait(int gate)
{
    for (int waited = 0; gates && !gates[rounds][gate] && waited < patience; waited++) {
        if (gate_pastime)
            gate_pastime();
        sleep_ms(1);
    }
}

int steer_race(void)
{
    steer_round();
    if (rank == 2 - timing)
        gate_wait(0);
    return rounds;
}

void say(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    REQUIRE(write(said_fd, line, length) == (ssize_t)length);
}

void say_pair(const char *label, int first, int second)
{
    say("%s: %d %d", label, first, second);
}

void sleep_ms(int milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}

void unmet(const char *text, const char *file, int line)
{
    fprintf(stderr, "%s:%d: on rank %d, %s does not hold\n", file, line, rank, text);
    _exit(3);
}
