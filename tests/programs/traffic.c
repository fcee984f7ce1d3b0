/* Ranks send COUNT messages to rank 0, which says each one. Tags vary, so blocks fill quickly.
 *
 * TRAFFIC_KILL="RANK MOMENT MESSAGE MICROSECONDS" has that rank, or all if it is -1, get SIGKILL:
 *   timer     so long after its message number MESSAGE
 *   seal      when a file in the folder MPIRR_DIR is next written to after that message
 *   finalize  so long after it calls MPI_Finalize
 * TRAFFIC_COMMAND is a shell command for rank 0 to run after its first message.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { BATCH = 500, TAGS = 30000 };

static const char *moment = "";
static long kill_message, kill_microseconds;

static void read_plan(void)
{
    char *plan = getenv("TRAFFIC_KILL");
    if (!plan)
        return;
    long victim = strtol(strsep(&plan, " "), NULL, 10);
    if (victim != rank && victim != -1)
        return;
    moment = strsep(&plan, " ");
    kill_message = strtol(plan, &plan, 10);
    kill_microseconds = strtol(plan, NULL, 10);
}

static void start_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value.tv_nsec = 1 + 1000 * kill_microseconds};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &when, NULL) == 0);
}

static void before_message(long number)
{
    if (number == 1 && rank == 0 && getenv("TRAFFIC_COMMAND"))
        REQUIRE(system(getenv("TRAFFIC_COMMAND")) != -1);
    if (number != kill_message)
        return;
    if (strcmp(moment, "timer") == 0)
        start_timer();
    if (strcmp(moment, "seal") == 0) {
        const char *dir = getenv("MPIRR_DIR");
        int fd = dir ? open(dir, O_RDONLY) : -1;
        REQUIRE(fcntl(fd, F_SETSIG, SIGKILL) == 0 && fcntl(fd, F_NOTIFY, DN_MODIFY) == 0);
    }
}

static void receive_one(long number)
{
    int value;
    MPI_Status status;
    MPI_Request request;
    if (number % 3) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Wait(&request, &status);
    }
    say("%d %d", status.MPI_SOURCE, status.MPI_TAG);
}

int main(int argc, char **argv)
{
    steer_init();
    REQUIRE(argc == 2);
    long count = strtol(argv[1], NULL, 10);
    read_plan();
    for (long number = 0; number < count; number++) {
        before_message(number);
        if (rank == 0)
            receive_one(number);
        else if (rank == 1 + number % (size - 1))
            send_int(rank, 0, (int)(number * number % TAGS + number / 7) % TAGS, WORLD);
        if (number % BATCH == BATCH - 1)
            MPI_Barrier(WORLD);
    }
    if (strcmp(moment, "finalize") == 0 || strcmp(moment, "seal") == 0)
        start_timer();
    MPI_Finalize();
    while (*moment)
        pause();
}
