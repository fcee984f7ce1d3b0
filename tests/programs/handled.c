/* Handles signals, and says where they came. Under timing 1 its timers run at another pace.
 *
 *   ticks     a periodic timer among barriers and reads of the clock; its handler reads it too
 *   sleeps    signals interrupt nanosleep, sleep, pause and sigsuspend
 *   warned    works until SIGTERM comes from outside, and then stops in good order
 *   watchdog  a handler aborts a receive that never ends
 *   quits     a handler exits from a barrier that never ends
 *   hangs     survives SIGTERM in a receive that never ends
 *   spins     waits for a flag, with no events
 *   shown     sigaction shows what was set, and a raised signal comes at once
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/steer.h"

static volatile sig_atomic_t count;
static volatile long stamp;
static sigset_t alarms;

static void note(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    stamp += now.tv_nsec + number;
    count++;
}

static void set_timer(int first_ms, int period_ms)
{
    int scale = timing ? 3000 : 1000;
    struct itimerval setting = {{0, (long)period_ms * scale}, {0, (long)first_ms * scale}};
    setitimer(ITIMER_REAL, &setting, NULL);
}

static void ticks(void)
{
    unsigned long places = 0;
    set_timer(2, 2);
    for (int done = 0; !done;) {
        for (int i = 0; i < 10; i++) {
            for (volatile int j = 0; j < 20000; j++)
                continue;
            places = 31 * places + (unsigned long)count + (MPI_Wtime() < 0);
        }
        int enough = count >= 30;
        MPI_Allreduce(&enough, &done, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    set_timer(0, 0);
    say("%d ticks at %lx, stamp %ld", (int)count, places, stamp);
}

static void sleeps(void)
{
    struct timespec left;
    set_timer(30, 0);
    REQUIRE(nanosleep(&(struct timespec){100, 0}, &left) == -1 && errno == EINTR && count == 1);
    say("left %ld.%09ld", (long)left.tv_sec, left.tv_nsec);
    set_timer(30, 0);
    REQUIRE(sleep(100) > 0 && count == 2);
    set_timer(30, 0);
    REQUIRE(pause() == -1 && errno == EINTR && count == 3);

    sigset_t before;
    sigprocmask(SIG_BLOCK, &alarms, &before);
    set_timer(1, 0);
    REQUIRE(usleep(50000) == 0 && count == 3);
    REQUIRE(sigsuspend(&before) == -1 && errno == EINTR && count == 4);
    sigprocmask(SIG_SETMASK, &before, NULL);
    REQUIRE(usleep(200000) == 0 && count == 4);
    say("stamp %ld", stamp);
}

static void warned(void)
{
    signal(SIGTERM, note);
    MPI_Barrier(MPI_COMM_WORLD);
    say("working");
    long step = 0;
    for (int stop = 0; !stop; step++) {
        int own = count;
        MPI_Allreduce(&own, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    say("checkpoint at step %ld", step);
}

/* NOLINTBEGIN(bugprone-signal-handler): real programs do this */
static void bark(int number)
{
    note(number);
    say("timed out at %ld", stamp);
    if (number == SIGALRM)
        MPI_Abort(MPI_COMM_WORLD, 9);
    exit(7);
}
/* NOLINTEND(bugprone-signal-handler) */

/* Under timing 1 no signal comes, so only a replay can end the rank. */
static void stuck(int number)
{
    signal(number, bark);
    MPI_Barrier(MPI_COMM_WORLD);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    long nanoseconds = rank == 0 && timing == 0 ? 300000000 : 0;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
    if (number != SIGALRM && rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void hangs(void)
{
    signal(SIGTERM, note);
    say("waiting");
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void spins(void)
{
    set_timer(timing ? 0 : 5, 0);
    while (!count)
        continue;
    say("stamp %ld", stamp);
}

static void shown(void)
{
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESETHAND | SA_NODEFER};
    struct sigaction now;
    sigaddset(&action.sa_mask, SIGUSR2);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR1, NULL, &now);
    REQUIRE(now.sa_handler == note && !(now.sa_flags & SA_SIGINFO));
    REQUIRE(now.sa_flags & SA_RESETHAND && now.sa_flags & SA_NODEFER);
    REQUIRE(sigismember(&now.sa_mask, SIGUSR2) && !sigismember(&now.sa_mask, SIGHUP));
    raise(SIGUSR1);
    REQUIRE(count == 1 && signal(SIGUSR1, SIG_IGN) == SIG_DFL);
    REQUIRE(signal(SIGALRM, SIG_DFL) == note);
    MPI_Barrier(MPI_COMM_WORLD);
    say("%d signal, stamp %ld", (int)count, stamp);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    signal(SIGALRM, note);

    /* MPI's threads inherit the mask, and so cannot take a signal that the main thread blocks. */
    sigaddset(&alarms, SIGALRM);
    sigprocmask(strcmp(mode, "sleeps") == 0 ? SIG_BLOCK : SIG_UNBLOCK, &alarms, NULL);
    steer_init();
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    if (strcmp(mode, "ticks") == 0)
        ticks();
    else if (strcmp(mode, "sleeps") == 0)
        sleeps();
    else if (strcmp(mode, "warned") == 0)
        warned();
    else if (strcmp(mode, "watchdog") == 0)
        stuck(SIGALRM);
    else if (strcmp(mode, "quits") == 0)
        stuck(SIGUSR1);
    else if (strcmp(mode, "hangs") == 0)
        hangs();
    else if (strcmp(mode, "spins") == 0)
        spins();
    else
        shown();
    MPI_Finalize();
}
