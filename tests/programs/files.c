/* files MODE: jobs that depend on files, and change them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/steer.h"

static int read_number(const char *path)
{
    char text[32] = "";
    FILE *in = fopen(path, "r");
    if (!in)
        return -errno;
    REQUIRE(fgets(text, sizeof text, in) || !ferror(in));
    fclose(in);
    return (int)strtol(text, NULL, 10);
}

static void write_number(const char *path, const char *mode, int number)
{
    FILE *out = fopen(path, mode);
    REQUIRE(out != NULL);
    fprintf(out, "%d\n", number);
    fclose(out);
}

/* Goes on from a checkpoint, and overwrites it. */
static void restart(void)
{
    int step = read_number("state");
    say("from step %d, by %d", step, read_number("in put/rate"));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0)
        return;
    REQUIRE(rename("state", "state.old") == 0);
    write_number("state", "w", step + read_number("in put/rate"));
    write_number("log", "a", step);
    REQUIRE(mkdir("results", 0777) == 0);
    write_number("results/final", "w", step);
    REQUIRE(unlink("stale") == 0);
}

static void ask(void)
{
    int fd = open("link", O_RDONLY);
    struct stat named;
    struct stat opened;
    REQUIRE(fd >= 0 && stat("link", &named) == 0 && fstat(fd, &opened) == 0);
    const char *mapped = mmap(NULL, (size_t)opened.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    say("mapped %c; size %ld, time %ld.%ld, same file %d", *mapped, (long)named.st_size,
        (long)named.st_mtime, named.st_mtim.tv_nsec, named.st_ino == opened.st_ino);
    char target[64] = "";
    REQUIRE(readlink("link", target, sizeof target - 1) > 0);
    say("link to %s; absent %d %d", target, read_number("absent"), access("absent", F_OK));
    DIR *folder = opendir("in put");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        say("listed %s", entry->d_name);

    MPI_File file;
    char text[4] = "";
    REQUIRE(MPI_File_open(MPI_COMM_WORLD, "state", MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
    MPI_File_read_at_all(file, 0, text, 3, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_write_at_all(file, rank, &(char){(char)('7' + rank)}, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    say("MPI read %s", text);
}

/* Runs until somebody puts a file there. */
static void stop_file(void)
{
    int steps = 0;
    int order = -1;
    say("started");
    for (; order < 0 && steps < 100000; steps++) {
        if (rank == 0 && access("STOP", F_OK) == 0) {
            order = read_number("STOP");
            REQUIRE(unlink("STOP") == 0);
        }
        MPI_Bcast(&order, 1, MPI_INT, 0, MPI_COMM_WORLD);
        sleep_ms(1);
    }
    say("order %d after %d steps", order, steps);
}

/* Whoever makes the folder first leads, and hands the other a file through it. */
static void race(void)
{
    steer_round();
    if (rank == 1 - timing)
        gate_wait(0);
    int leads = mkdir("meeting", 0777) == 0;
    gate_open(0);
    if (leads) {
        write_number("meeting/draft", "w", 40 + rank);
        REQUIRE(rename("meeting/draft", "meeting/note") == 0);
    }
    int note;
    while ((note = read_number("meeting/note")) < 0)
        sleep_ms(1);
    say("race: leads %d, note %d", leads, note);
    write_number(leads ? "meeting/leader" : "meeting/other", "w", rank);
}

static long without_libc(long number, const void *path, long flags)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(path), "S"(flags), "d"(0644)
                     : "rcx", "r11", "memory");
    return number;
}

/* Every other way to a file. */
static void ways(void)
{
    char name[] = "draftXXXXXX";
    REQUIRE(close(creat("log", 0644)) == 0 && close(mkstemp(name)) == 0 && remove(name) == 0);
    REQUIRE(syscall(SYS_truncate, "in put/rate", 1) == 0);
    REQUIRE(read_number("state") == 100 && access("stale", F_OK) == 0);
    long fd = without_libc(SYS_open, "state", O_WRONLY | O_TRUNC);
    REQUIRE(fd >= 0 && write((int)fd, "5\n", 2) == 2 && without_libc(SYS_unlink, "stale", 0) == 0);
    /* NOLINTNEXTLINE(cert-env33-c) */
    REQUIRE(system("echo 6 >>state; env -i /bin/sh -c 'echo 7 >>state'; mv 'in put' moved") == 0);
    say("state %d, rate %d", read_number("state"), read_number("moved/rate"));
}

static void on_small_stack(void)
{
    write_number("state", "r+", read_number("state") + 1);
}

static void small_stack(void)
{
    enum { PAGE = 4096, SIZE = 2 * PAGE };
    write_number("log", "a", read_number("log")); /* binding a function takes more stack */
    char *memory =
        mmap(NULL, PAGE + SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t outer;
    ucontext_t inner;
    REQUIRE(mprotect(memory, PAGE, PROT_NONE) == 0 && getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = memory + PAGE, .ss_size = SIZE};
    inner.uc_link = &outer;
    makecontext(&inner, on_small_stack, 0);
    REQUIRE(swapcontext(&outer, &inner) == 0);
    say("state %d", read_number("state"));
}

/* Reads each argument, and then overwrites those that begin with "state". */
static void inputs(char **names)
{
    for (char **name = names; *name; name++)
        say("%s: %d", *name, read_number(*name));
    MPI_Barrier(MPI_COMM_WORLD);
    for (char **name = names; *name && rank == 0; name++)
        if (strncmp(*name, "state", strlen("state")) == 0)
            write_number(*name, "w", 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"restart", restart}, {"ask", ask},   {"stop", stop_file},
                 {"race", race},       {"ways", ways}, {"small-stack", small_stack}};
    REQUIRE(argc >= 2);
    int early = read_number("in put/rate");
    steer_init();
    say("before MPI_Init: %d", early);
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    if (strcmp(argv[1], "inputs") == 0)
        inputs(argv + 2);
    MPI_Finalize();
    return 0;
}
