/* Treats the buffers of its sends in ways that a replay's copies could hide, or choke on. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/programs/race.h"

enum { LONG = 100000, MIB = 1 << 20 };

static int data[2 * MIB], other[2 * MIB];

static void *map(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static MPI_Request start(const char *how, int *buffer, int count)
{
    MPI_Request request;
    MPI_Datatype type = MPI_INT;
    if (strcmp(how, "strided") == 0 || strcmp(how, "gap") == 0) {
        MPI_Type_vector(count, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        count = 1;
    }
    if (strcmp(how, "persistent") == 0) {
        MPI_Send_init(buffer, count, type, 1, 5, WORLD, &request);
        MPI_Start(&request); /* persistent start */
    } else {
        MPI_Isend(buffer, count, type, 1, 5, WORLD, &request); /* plain start */
    }
    if (type != MPI_INT)
        MPI_Type_free(&type);
    return request;
}

/* "gap" and "peeked" are legal. */
static void change(const char *how, int count)
{
    if (rank == 1) {
        MPI_Recv(other, count, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    int *buffer = strcmp(how, "unmapped") == 0 ? map(MIB) : data;
    MPI_Request request = start(how, buffer, count);
    for (int done = strcmp(how, "peeked") != 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    if (buffer != data)
        munmap(buffer, MIB);
    else
        buffer[strcmp(how, "gap") == 0 ? 1 : strcmp(how, "strided") == 0 ? 2 : count - 1]++;
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* completion */
}

/* The count runs into memory that cannot be read. Nobody receives, so MPI never gets there. */
static void overrun(void)
{
    MPI_Request request;
    char *buffer = map(2 * MIB);
    mprotect(buffer + MIB, MIB, PROT_NONE);
    if (rank == 0)
        MPI_Isend(buffer, 2 * MIB, MPI_BYTE, 1, 5, WORLD, &request);
    MPI_Barrier(WORLD);
    say("survived");
    MPI_Barrier(WORLD);
    if (rank == 0)
        abort();
    MPI_Barrier(WORLD);
}

/* Under timing 1 the receiver is late. */
static void flood(int is_blocking)
{
    enum { MESSAGES = 600 };
    static MPI_Request requests[MESSAGES];
    if (rank == 1)
        sleep_ms(timing ? 3000 : 0);
    for (int i = 0; i < MESSAGES; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (rank == 1)
            MPI_Recv(other, MIB, MPI_BYTE, 0, 5, WORLD, MPI_STATUS_IGNORE);
        else if (is_blocking)
            MPI_Send(data, MIB, MPI_BYTE, 1, 5, WORLD);
        else
            MPI_Isend(data, MIB, MPI_BYTE, 1, 5, WORLD, &requests[i]);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

static void disconnect(const char *how)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 1) {
        sleep_ms(100);
        if (strcmp(how, "send") != 0)
            send_int(1, 0, 0, comm);
        sleep_ms(100);
        if (strcmp(how, "freed") != 0)
            MPI_Recv(other, LONG, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    } else if (strcmp(how, "send") == 0) {
        MPI_Send(data, LONG, MPI_INT, 1, 0, comm);
    } else if (strcmp(how, "freed") == 0) {
        MPI_Irecv(other, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
        MPI_Request_free(&request);
    } else {
#if HAS_MPI_4
        MPI_Isendrecv(data, LONG, MPI_INT, 1, 0, other, 1, MPI_INT, 1, 0, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
    }
    MPI_Comm_disconnect(&comm);
}

int main(int argc, char **argv)
{
    (void)argc;
    steer_init();
    if (strcmp(argv[1], "change") == 0)
        change(argv[2], atoi(argv[3]));
    else if (strcmp(argv[1], "overrun") == 0)
        overrun();
    else if (strcmp(argv[1], "flood") == 0)
        flood(strcmp(argv[2], "blocking") == 0);
    else
        disconnect(argv[2]);
    say("done");
    return MPI_Finalize();
}
