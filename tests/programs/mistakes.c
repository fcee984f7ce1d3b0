/* Makes mistakes, and says what MPI does about each.
 *
 *   mistakes LEVEL            all that MPI can return from, with MPI_ERRORS_RETURN
 *   mistakes LEVEL NAME       that one, with errors fatal
 *
 * LEVEL is "single" or "multiple". After each mistake it says what was left behind: a message that
 * should not have been sent, or a request that should not have been used up. */
#include <stdio.h>
#include <string.h>

#include "tests/programs/race.h"

static int in[2], out[8], flag, number, indices[2], tag;
static MPI_Request request, pair[2];
static MPI_Status statuses[2];
static MPI_Message message;

#define IN in, 1, MPI_INT, 0, tag
#define OUT out, 1, MPI_INT, 0, tag

static void send_one(void)
{
    MPI_Request sent;
    MPI_Isend(OUT, WORLD, &sent);
    MPI_Request_free(&sent);
}

/* Leaves a receive that has got its message. */
static void post(void)
{
    MPI_Irecv(IN, WORLD, &request);
    MPI_Send(OUT, WORLD);
}

static void prepare(void)
{
    MPI_Send_init(OUT, WORLD, &pair[0]);
    pair[1] = MPI_REQUEST_NULL;
}

static void start(void)
{
    MPI_Recv_init(IN, WORLD, &request);
    MPI_Start(&request);
}

static void nothing(void)
{
}

#define MISTAKES                                                                                   \
    X(wait_status, post, MPI_Wait(&request, NULL))                                                 \
    X(wait_request, nothing, MPI_Wait(NULL, statuses))                                             \
    X(test_status, post, MPI_Test(&request, &flag, NULL))                                          \
    X(test_flag, post, MPI_Test(&request, NULL, statuses))                                         \
    X(peek_status, post, MPI_Request_get_status(request, &flag, NULL))                             \
    X(peek_flag, post, MPI_Request_get_status(request, NULL, statuses))                            \
    X(waitall_statuses, post, MPI_Waitall(1, &request, NULL))                                      \
    X(waitall_count, post, MPI_Waitall(-1, &request, statuses))                                    \
    X(waitall_requests, nothing, MPI_Waitall(1, NULL, statuses))                                   \
    X(waitall_none, nothing, MPI_Waitall(0, NULL, NULL))                                           \
    X(testall_flag, post, MPI_Testall(1, &request, NULL, statuses))                                \
    X(testall_none, nothing, MPI_Testall(0, NULL, NULL, statuses))                                 \
    X(waitany_index, post, MPI_Waitany(1, &request, NULL, statuses))                               \
    X(waitany_status, post, MPI_Waitany(1, &request, &number, NULL))                               \
    X(testany_index, post, MPI_Testany(1, &request, NULL, &flag, statuses))                        \
    X(testany_flag, post, MPI_Testany(1, &request, &number, NULL, statuses))                       \
    X(waitsome_number, post, MPI_Waitsome(1, &request, NULL, indices, statuses))                   \
    X(waitsome_indices, post, MPI_Waitsome(1, &request, &number, NULL, statuses))                  \
    X(testsome_statuses, post, MPI_Testsome(1, &request, &number, indices, NULL))                  \
    X(recv_status, send_one, MPI_Recv(IN, WORLD, NULL))                                            \
    X(recv_buffer, send_one, MPI_Recv(NULL, 1, MPI_INT, 0, tag, WORLD, statuses))                  \
    X(recv_comm, send_one, MPI_Recv(IN, MPI_COMM_NULL, statuses))                                  \
    X(recv_type, send_one, MPI_Recv(in, 1, MPI_DATATYPE_NULL, 0, tag, WORLD, statuses))            \
    X(irecv_request, send_one, MPI_Irecv(IN, WORLD, NULL))                                         \
    X(send_buffer, nothing, MPI_Send(NULL, 1, MPI_INT, 0, tag, WORLD))                             \
    X(send_count, nothing, MPI_Send(out, -1, MPI_INT, 0, tag, WORLD))                              \
    X(send_wildcard, nothing, MPI_Send(out, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD))               \
    X(isend_request, nothing, MPI_Isend(OUT, WORLD, NULL))                                         \
    X(bsend_unattached, nothing, MPI_Bsend(OUT, WORLD))                                            \
    X(probe_status, send_one, MPI_Probe(0, tag, WORLD, NULL))                                      \
    X(iprobe_status, nothing, MPI_Iprobe(0, tag, WORLD, &flag, NULL))                              \
    X(mprobe_message, send_one, MPI_Mprobe(0, tag, WORLD, NULL, statuses))                         \
    X(improbe_status, nothing, MPI_Improbe(0, tag, WORLD, &flag, &message, NULL))                  \
    X(sendrecv_status, nothing, MPI_Sendrecv(OUT, IN, WORLD, NULL))                                \
    X(sendrecv_source, nothing, MPI_Sendrecv(OUT, in, 1, MPI_INT, 7, tag, WORLD, statuses))        \
    X(sendrecv_count, nothing, MPI_Sendrecv(OUT, in, -1, MPI_INT, 0, tag, WORLD, statuses))        \
    X(startall_null, prepare, MPI_Startall(2, pair))                                               \
    X(start_null, nothing, MPI_Start(&request))                                                    \
    X(start_twice, start, MPI_Start(&request))                                                     \
    X(cancel_null, nothing, MPI_Cancel(&request))                                                  \
    X(free_null, nothing, MPI_Request_free(&request))                                              \
    X(bcast_count, nothing, MPI_Bcast(in, -1, MPI_INT, 0, WORLD))                                  \
    X(allreduce_op, nothing, MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, WORLD))               \
    X(dup_result, nothing, MPI_Comm_dup(WORLD, NULL))                                              \
    FAMILYS_OWN

/* Open MPI does not look at these, and crashes. */
#ifdef OPEN_MPI
#define FAMILYS_OWN
#else
#define FAMILYS_OWN                                                                                \
    X(iprobe_flag, nothing, MPI_Iprobe(0, tag, WORLD, NULL, statuses))                             \
    X(replace_buffer, nothing,                                                                     \
      MPI_Sendrecv_replace(NULL, 1, MPI_INT, 0, tag, 0, tag, WORLD, statuses))                     \
    X(wait_garbage, nothing, MPI_Wait(&(MPI_Request){12345}, statuses))                            \
    X(waitall_garbage, nothing, MPI_Waitall(1, &(MPI_Request){12345}, statuses))                   \
    X(send_garbage, nothing, MPI_Send(out, 1, 12345, 0, tag, WORLD))                               \
    X(isendrecv_request, nothing, MPI_Isendrecv(OUT, IN, WORLD, NULL))                             \
    X(isendrecv_buffer, nothing, MPI_Isendrecv(NULL, 1, MPI_INT, 0, tag, IN, WORLD, &request))     \
    X(isendrecv_tag, nothing, MPI_Isendrecv(OUT, in, 1, MPI_INT, 0, -7, WORLD, &request))
#endif

static void report(const char *name, int code)
{
    int class, is_waiting;
    MPI_Error_class(code, &class);
    MPI_Iprobe(0, tag, WORLD, &is_waiting, MPI_STATUS_IGNORE);
    say("%s: class %d, request %s, %s", name, class, request == MPI_REQUEST_NULL ? "null" : "kept",
        is_waiting ? "a message waits" : "no message");
}

static const char *wanted;

static int begins(const char *name)
{
    tag++;
    request = MPI_REQUEST_NULL;
    return !wanted || strcmp(wanted, name) == 0;
}

static const char *const completions[] = {"wait", "waitall", "waitany", "waitsome",
                                          "test", "testall", "testany", "testsome"};

static int complete(int form)
{
    switch (form) {
    case 0:
        return MPI_Wait(&request, statuses);
    case 1:
        return MPI_Waitall(1, &request, statuses);
    case 2:
        return MPI_Waitany(1, &request, &number, statuses);
    case 3:
        return MPI_Waitsome(1, &request, &number, indices, statuses);
    case 4:
        return MPI_Test(&request, &flag, statuses);
    case 5:
        return MPI_Testall(1, &request, &flag, statuses);
    case 6:
        return MPI_Testany(1, &request, &number, &flag, statuses);
    default:
        return MPI_Testsome(1, &request, &number, indices, statuses);
    }
}

/* Rank 1's message is too long. The receive is posted before it comes, and has failed by the time
 * that the program asks. */
static void truncate_one(int form, int is_persistent)
{
    char name[64];
    snprintf(name, sizeof name, "short_%s%s", is_persistent ? "persistent_" : "",
             completions[form]);
    if (!begins(name))
        return;
#if OMPI_MAJOR_VERSION == 4
    /* With threads, its MPI_Waitall never returns if a request has failed already. */
    int level;
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE && strcmp(completions[form], "waitall") == 0)
        return;
#endif
    if (rank == 0 && is_persistent) {
        MPI_Recv_init(in, 1, MPI_INT, 1, tag, WORLD, &request);
        MPI_Start(&request);
    } else if (rank == 0) {
        MPI_Irecv(in, 1, MPI_INT, 1, tag, WORLD, &request);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Send(out, COUNT_OF(out), MPI_INT, 0, tag, WORLD);
        send_int(0, 0, 0, WORLD);
        return;
    }
    receive_int(1, 0, WORLD);
    report(name, complete(form));
}

int main(int argc, char **argv)
{
    int level = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    steer_start(WORLD);
    wanted = argv[2];
    if (!wanted) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    }
    say("begun");
#define X(name, before, call)                                                                      \
    if (begins(#name) && rank == 0) {                                                              \
        before();                                                                                  \
        report(#name, call);                                                                       \
    }
    MISTAKES
    for (int form = 0; form < 2 * COUNT_OF(completions); form++)
        truncate_one(form / 2, form % 2);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
