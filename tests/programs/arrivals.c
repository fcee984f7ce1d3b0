/* Calls whose outcome depends on whether a message has arrived yet. Each is run twice, so that a
 * replay must both hide a message that is there and wait for one that is not. */
#include "tests/programs/race.h"

enum { TAG_DATA, TAG_READY };
enum { GATE_LOOKED, GATE_MATCHED };

/* requests[0] is a receive of rank 1's message, and requests[1] is free for the form to use. */
static MPI_Request requests[2];
static int value, flag, which, done, indices[2];
static MPI_Status status;

static int by_test(void)
{
    MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static int by_testany(void)
{
    MPI_Testany(2, requests, &which, &flag, MPI_STATUS_IGNORE);
    REQUIRE(which == (flag ? 0 : MPI_UNDEFINED));
    return flag;
}

static int by_testsome(void)
{
    MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
    return done;
}

static int by_testall(void)
{
    MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
    return flag;
}

static int by_get_status(void)
{
    MPI_Request_get_status(requests[0], &flag, &status);
    return flag;
}

/* A cancelled receive leaves its message to the next. */
static int by_cancel(void)
{
    MPI_Cancel(requests);
    MPI_Wait(requests, &status);
    MPI_Test_cancelled(&status, &flag);
    if (flag)
        MPI_Irecv(&value, 1, MPI_INT, 1, TAG_DATA, WORLD, requests);
    return !flag;
}

static int first_of_two(void)
{
    MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
    return which;
}

static int against_null_send(void)
{
    MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
    return done;
}

static int query_generalized(void *state, MPI_Status *result)
{
    (void)state;
    MPI_Status_set_cancelled(result, 0);
    return MPI_Status_set_elements(result, MPI_BYTE, 0);
}

static int free_generalized(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_generalized(void *state, int complete)
{
    (void)complete;
    return free_generalized(state);
}

static int against_generalized(void)
{
    MPI_Grequest_start(query_generalized, free_generalized, cancel_generalized, NULL, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    return first_of_two();
}

static MPI_File file;

static int against_file(void)
{
    MPI_File_iwrite_at(file, 0, &rank, 1, MPI_INT, &requests[1]);
    return first_of_two();
}

static const struct {
    const char *name;
    int (*look)(void);
    int source, persistent;
} forms[] = {
    {"Test", by_test, 1, 0},
    {"Test, persistent", by_test, MPI_ANY_SOURCE, 1},
    {"Testany", by_testany, MPI_ANY_SOURCE, 0},
    {"Testsome", by_testsome, 1, 0},
    {"Testall", by_testall, MPI_ANY_SOURCE, 0},
    {"Request_get_status", by_get_status, 1, 0},
    {"Cancel, named", by_cancel, 1, 0},
    {"Cancel, wildcard", by_cancel, MPI_ANY_SOURCE, 0},
    {"Cancel, persistent", by_cancel, 1, 1},
    {"a send to nobody", against_null_send, 1, 0},
    {"a generalized request", against_generalized, 1, 0},
    {"a file request", against_file, 1, 0},
};

static void look(int form)
{
    MPI_Request persistent = requests[1] = MPI_REQUEST_NULL;
    value = -1;
    if (forms[form].persistent) {
        MPI_Recv_init(&value, 1, MPI_INT, forms[form].source, TAG_DATA, WORLD, requests);
        MPI_Start(requests);
        persistent = requests[0];
    } else {
        MPI_Irecv(&value, 1, MPI_INT, forms[form].source, TAG_DATA, WORLD, requests);
    }
    receive_int(2, TAG_READY, WORLD);
    say("race %s: %d", forms[form].name, forms[form].look());
    gate_open(GATE_LOOKED);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    REQUIRE(value == form);
    if (persistent != MPI_REQUEST_NULL)
        MPI_Request_free(&persistent);
}

/* Rank 2 tells rank 0 when to look: after rank 1's send has matched, or before it begins. */
static void play(int form, int early)
{
    steer_round();
    if (rank == 0) {
        look(form);
    } else if (rank == 1) {
        if (!early)
            gate_wait(GATE_LOOKED);
        MPI_Ssend(&form, 1, MPI_INT, 0, TAG_DATA, WORLD);
        gate_open(GATE_MATCHED);
    } else {
        if (early)
            gate_wait(GATE_MATCHED);
        send_int(0, 0, TAG_READY, WORLD);
    }
}

int main(void)
{
    steer_init();
    if (rank == 0)
        MPI_File_open(MPI_COMM_SELF, "arrivals.out",
                      MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                      &file);
    for (int form = 0; form < COUNT_OF(forms); form++) {
        play(form, timing);
        play(form, !timing);
    }
    if (rank == 0)
        MPI_File_close(&file);
    return MPI_Finalize();
}
