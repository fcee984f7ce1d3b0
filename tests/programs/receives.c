/* Every way to receive a message from any source, each in a race, against every way to send. */
#include <sched.h>

#include "tests/programs/race.h"

enum { LATE_POLLS = 20 };

static int value, flag, which, done;
static long polls;
static MPI_Status status;
static MPI_Request request;
static MPI_Message message;

#define ANYTHING MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD

/* Under timing 0, nobody sends until some polls have failed. */
static void failed_poll(void)
{
    if (++polls == LATE_POLLS)
        gate_open(1);
    sched_yield();
}

#define POLL(call, condition)                                                                      \
    while (call, !(condition))                                                                     \
    failed_poll()

static void post(void)
{
    MPI_Irecv(&value, 1, ANYTHING, &request);
}

static void take_probed(void)
{
    MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void by_recv(void)
{
    MPI_Recv(&value, 1, ANYTHING, &status);
}

static void by_wait(void)
{
    post();
    MPI_Wait(&request, &status);
}

static void by_waitany(void)
{
    post();
    MPI_Waitany(1, &request, &which, &status);
}

static void by_waitsome(void)
{
    post();
    MPI_Waitsome(1, &request, &done, &which, &status);
}

static void by_waitall(void)
{
    post();
    MPI_Waitall(1, &request, &status);
}

static void by_test(void)
{
    post();
    POLL(MPI_Test(&request, &flag, &status), flag);
}

static void by_testany(void)
{
    post();
    POLL(MPI_Testany(1, &request, &which, &flag, &status), flag);
}

static void by_testsome(void)
{
    post();
    POLL(MPI_Testsome(1, &request, &done, &which, &status), done);
}

static void by_testall(void)
{
    post();
    POLL(MPI_Testall(1, &request, &flag, &status), flag);
}

static void by_get_status(void)
{
    post();
    POLL(MPI_Request_get_status(request, &flag, &status), flag);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_probe(void)
{
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    take_probed();
}

static void by_iprobe(void)
{
    POLL(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status), flag);
    take_probed();
}

static void by_mprobe(void)
{
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
}

static void by_improbe(void)
{
    POLL(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &message, &status), flag);
    MPI_Imrecv(&value, 1, MPI_INT, &message, &request);
    MPI_Wait(&request, &status);
}

static void by_sendrecv(void)
{
    MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, ANYTHING, &status);
}

static void by_sendrecv_replace(void)
{
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                         &status);
}

/* One request serves every start. */
static MPI_Request persistent;

static void by_start(void)
{
    MPI_Start(&persistent);
    MPI_Wait(&persistent, &status);
}

static void by_startall(void)
{
    MPI_Startall(1, &persistent);
    POLL(MPI_Testany(1, &persistent, &which, &flag, &status), flag);
}

#if HAS_LARGE_COUNTS
static void by_recv_c(void)
{
    MPI_Recv_c(&value, 1, ANYTHING, &status);
}

static void by_irecv_c(void)
{
    MPI_Irecv_c(&value, 1, ANYTHING, &request);
    MPI_Wait(&request, &status);
}

static void by_recv_init_c(void)
{
    MPI_Recv_init_c(&value, 1, ANYTHING, &request);
    MPI_Start(&request);
    MPI_Wait(&request, &status);
    MPI_Request_free(&request);
}

static void by_mrecv_c(void)
{
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Mrecv_c(&value, 1, MPI_INT, &message, &status);
}

static void by_sendrecv_c(void)
{
    MPI_Sendrecv_c(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, ANYTHING, &status);
}
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
static void by_get_status_any(void)
{
    post();
    POLL(MPI_Request_get_status_any(1, &request, &which, &flag, &status), flag);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_get_status_some(void)
{
    post();
    POLL(MPI_Request_get_status_some(1, &request, &done, &which, &status), done);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_get_status_all(void)
{
    post();
    POLL(MPI_Request_get_status_all(1, &request, &flag, &status), flag);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif

static const struct {
    const char *name;
    void (*receive)(void);
    int polls;
} forms[] = {
    {"Recv", by_recv, 0},
    {"Wait", by_wait, 0},
    {"Waitany", by_waitany, 0},
    {"Waitsome", by_waitsome, 0},
    {"Waitall", by_waitall, 0},
    {"Test", by_test, 1},
    {"Testany", by_testany, 1},
    {"Testsome", by_testsome, 1},
    {"Testall", by_testall, 1},
    {"Request_get_status", by_get_status, 1},
    {"Probe", by_probe, 0},
    {"Iprobe", by_iprobe, 1},
    {"Mprobe", by_mprobe, 0},
    {"Improbe", by_improbe, 1},
    {"Sendrecv", by_sendrecv, 0},
    {"Sendrecv_replace", by_sendrecv_replace, 0},
    {"Start", by_start, 0},
    {"Startall", by_startall, 1},
#if HAS_LARGE_COUNTS
    {"Recv_c", by_recv_c, 0},
    {"Irecv_c", by_irecv_c, 0},
    {"Recv_init_c", by_recv_init_c, 0},
    {"Mrecv_c", by_mrecv_c, 0},
    {"Sendrecv_c", by_sendrecv_c, 0},
#endif
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    {"Request_get_status_any", by_get_status_any, 1},
    {"Request_get_status_some", by_get_status_some, 1},
    {"Request_get_status_all", by_get_status_all, 1},
#endif
};

static void send_somehow(int how)
{
    int (*const blocking[])(const void *, int, MPI_Datatype, int, int,
                            MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Bsend};
    int (*const starting[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    int tag = 10 + rank;
    request = MPI_REQUEST_NULL;
    if (how < 3)
        blocking[how](&rank, 1, MPI_INT, 0, tag, WORLD);
    else if (how < 9)
        starting[how - 3](&rank, 1, MPI_INT, 0, tag, WORLD, &request);
#if HAS_LARGE_COUNTS
    else if (how == 9)
        MPI_Isend_c(&rank, 1, MPI_INT, 0, tag, WORLD, &request);
    else if (how == 10)
        MPI_Send_c(&rank, 1, MPI_INT, 0, tag, WORLD);
#endif
    else
        MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);
    if (how >= 6 && how < 9)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
}

static void receive_both(int form)
{
    polls = 0;
    if (timing == 1 || !forms[form].polls)
        gate_open(1);
    for (int i = 0; i < 2; i++) {
        int count;
        forms[form].receive();
        gate_open(0);
        MPI_Get_count(&status, MPI_INT, &count);
        REQUIRE(status.MPI_SOURCE == value && status.MPI_TAG == 10 + value && count == 1);
        say("race %s: %d", forms[form].name, value);
    }
    if (forms[form].polls)
        say("varies %s: %ld failed polls", forms[form].name, polls);
}

int main(void)
{
    static char buffer[4096];
    steer_init();
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Recv_init(&value, 1, ANYTHING, &persistent);
    for (int form = 0; form < COUNT_OF(forms); form++) {
        steer_race();
        if (rank == 0) {
            receive_both(form);
        } else {
            gate_wait(1);
            send_somehow((form + 6 * rank) % 12);
        }
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&persistent);
    return MPI_Finalize();
}
