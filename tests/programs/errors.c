/* Errors that are returned or handled, where a race decides which call fails. Rank 2's message is
 * too long for any receive. */
#include "tests/programs/race.h"

static int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static int value, posts;

/* MPICH 5 overlooks the truncation of a message that precedes its MPI_Irecv, so senders wait. */
static void let_one_send(void)
{
    gate_open(1 + posts++ % 2);
}

static int by_recv(int tag)
{
    let_one_send();
    return MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
}

static MPI_Request post(int tag)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &request);
    let_one_send();
    return request;
}

static int by_wait(int tag)
{
    MPI_Request request = post(tag);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int by_test(int tag)
{
    MPI_Request request = post(tag);
    int code = MPI_SUCCESS;
    for (int flag = 0; !flag && code == MPI_SUCCESS; sleep_ms(1))
        code = MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return code;
}

static int by_waitall(int tag)
{
    MPI_Status status;
    MPI_Request request = post(tag);
    int code = MPI_Waitall(1, &request, &status);
    REQUIRE(code == MPI_SUCCESS || class_of(code) == MPI_ERR_IN_STATUS);
    return code == MPI_SUCCESS ? code : status.MPI_ERROR;
}

static void truncate_one(const char *name, int (*receive)(int))
{
    static int tag;
    const int message[2] = {rank, rank};
    tag++;
    steer_race();
    if (rank > 0) {
        gate_wait(1 + (rank == 2 - timing));
        MPI_Send(message, rank, MPI_INT, 0, tag, WORLD);
        return;
    }
    int first = class_of(receive(tag));
    gate_open(0);
    int second = class_of(receive(tag));
    REQUIRE(first + second == MPI_ERR_TRUNCATE);
    say_pair(name, first, second);
}

enum { TAG_HANDLED = 100 };

/* The program's own calls from inside MPI are calls like any other. */
static void handle(MPI_Comm *comm, int *code, ...)
{
    say("handled class %d", class_of(*code));
    race_on(*comm, 0, "race inside an error handler");
}

static int delete_attribute(MPI_Comm comm, int key, void *attribute, void *state)
{
    (void)comm, (void)key, (void)attribute, (void)state;
    race("race inside an attribute callback");
    return MPI_SUCCESS;
}

static void callbacks(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    int result = MPI_Send(&rank, 1, MPI_INT, size, TAG_HANDLED, comm);
    say("the handled call returned class %d", class_of(result));

    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_attribute, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL); /* deleted inside MPI_Finalize */
}

int main(void)
{
    steer_init();
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(WORLD, &handler);
    REQUIRE(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_get_errhandler(WORLD, &handler);
    REQUIRE(handler == MPI_ERRORS_RETURN);

    truncate_one("race Recv", by_recv);
    truncate_one("race Wait", by_wait);
    truncate_one("race Test", by_test);
    truncate_one("race Waitall", by_waitall);

    MPI_Request request;
    say("bad rank: %d", class_of(MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD)));
    say("bad tag: %d", class_of(by_recv(-7)));
    say("bad count: %d", class_of(MPI_Irecv(&value, -1, MPI_INT, 0, 0, WORLD, &request)));
    say("bad type: %d", class_of(MPI_Isend(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, &request)));
    say("bad root: %d", class_of(MPI_Bcast(&value, 1, MPI_INT, size, WORLD)));
    race("race after errors");
    callbacks();
    return MPI_Finalize();
}
