/* Says what it learns of the machine: `machine MODE`. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/steer.h"

static void *say_thread(void *unused)
{
    long tid = syscall(SYS_gettid);
    say("tid %ld", tid);
    REQUIRE(syscall(SYS_tgkill, getpid(), tid, 0) == 0);
    return unused;
}

static void say_file(const char *path)
{
    char line[512];
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    say("%s %.*s", path, (int)strcspn(line, "\n"), line);
    fclose(file);
}

static void say_proc(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", getpid());
    say_file(path);
    say_file("/proc/sys/kernel/random/uuid");
    int fd = open("/proc/sys/kernel/random/uuid", O_RDONLY);
    int copy = dup(fd);
    char parts[3][9] = {""};
    REQUIRE(pread(fd, parts[0], 8, 0) == 8);
    REQUIRE(readv(copy, (struct iovec[]){{parts[1], 8}, {parts[2], 8}}, 2) == 16);
    say("parts %s %s %s", parts[0], parts[1], parts[2]);
    close(fd);
    close(copy);

    snprintf(path, sizeof path, "/proc/%d/maps", getpid());
    FILE *maps = fopen(path, "r");
    char line[512];
    int found = 0;
    for (char *end; maps && fgets(line, sizeof line, maps);)
        found +=
            strtoul(line, &end, 16) <= (size_t)line && (size_t)line < strtoul(end + 1, NULL, 16);
    REQUIRE(found == 1);
    fclose(maps);
}

static void facts(void)
{
    say("pid %d", getpid());
    say("ppid %d", getppid());
    cpu_set_t mask;
    REQUIRE(sched_getaffinity(getpid(), sizeof mask, &mask) == 0);
    say("processors %d %d %d", CPU_COUNT(&mask), omp_get_max_threads(), omp_get_num_procs());
    REQUIRE(sched_setaffinity(getpid(), sizeof mask, &mask) == 0);
    CPU_ZERO(&mask);
    REQUIRE(syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask) > 0);
    say("processors by number %d", CPU_COUNT(&mask));
    pthread_t thread;
    pthread_create(&thread, NULL, say_thread, NULL);
    pthread_join(thread, NULL);
    say_proc();
    char file[] = "file-XXXXXX";
    char folder[] = "folder-XXXXXX";
    REQUIRE(mkstemp(file) >= 0 && mkdtemp(folder));
    say("names %s %s", file, folder);
    REQUIRE(unlink(file) == 0 && rmdir(folder) == 0);
}

static void host(void)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int length;
    struct utsname system;
    REQUIRE(gethostname(name, sizeof name) == 0 && uname(&system) == 0);
    say("gethostname %s", name);
    say("uname %s", system.nodename);
    MPI_Get_processor_name(name, &length);
    say("processor %s %d", name, length);
}

static void signal_others(void)
{
    int pids[2];
    int pid = getpid();
    MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
    char command[64];
    snprintf(command, sizeof command, "kill -0 %d", pids[!rank]);
    say("ranks %d %d %d", pids[!rank], kill(pids[!rank], 0), system(command));
    REQUIRE(getpgid(pids[!rank]) > 0);
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() == pid || getppid() != pid || kill(pid, 0) != 0);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    if (rank == 0)
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker) */
        say("stranger %d", kill((pid_t)strtol(getenv("STRANGER"), NULL, 10), SIGUSR1));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void variables(void)
{
    static const char *const names[] = {"CASE", "LATER", "OWN", "DEFAULT", "MY_TOKEN", "SERVER"};
    setenv("OWN", timing ? "1" : "0", 1);
    setenv("DEFAULT", "fallback", 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        say("%s %s", names[i], getenv(names[i]) ? getenv(names[i]) : "absent");
    char all[1 << 16];
    int fd = open("/proc/self/environ", O_RDONLY);
    REQUIRE(read(fd, all, sizeof all) > 0);
    close(fd);
}

int main(int argc, char **argv)
{
    steer_init();
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "facts") == 0)
        facts();
    else if (strcmp(argv[1], "host") == 0)
        host();
    else if (strcmp(argv[1], "signals") == 0)
        signal_others();
    else
        variables();
    MPI_Finalize();
    return 0;
}
