/* Two ranks do something that is legal or common, and awkward for a preload. The argument names it.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/programs/race.h"

static int value;

/* A receive with gaps needs its sender's help, who would rather be in MPI_Finalize by then. */
enum { LARGE = 1 << 20 };
static char large[2 * LARGE];

static void receive_late(void)
{
    MPI_Datatype sparse;
    MPI_Type_vector(LARGE, 1, 2, MPI_CHAR, &sparse);
    MPI_Type_commit(&sparse);
    sleep_ms(500);
    MPI_Recv(large, 1, sparse, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&sparse);
}

static void last_send(void)
{
    if (rank == 0)
        receive_late();
    else
        MPI_Send(large, LARGE, MPI_CHAR, 0, 0, WORLD);
}

static void last_exchange(void)
{
    if (rank == 0)
        receive_late();
    else
        MPI_Sendrecv(large, LARGE, MPI_CHAR, 0, 0, &value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                     MPI_STATUS_IGNORE);
}

/* The bug is to read the buffer of a receive that was never awaited. */
static void unawaited_buffer(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    else
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    if (value)
        abort();
}

static void match_in_finalize(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        sleep_ms(500);
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
}

static jmp_buf recovery;

static void jump(MPI_Comm *comm, int *code, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm, (void)code;
    longjmp(recovery, 1);
}

/* Like a handler that throws, this one never returns. */
static void jumping_handler(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (setjmp(recovery))
        say("caught error %d", ++value);
    if (value < 3)
        send_int(0, size, 0, WORLD);
}

static void jump_from_window(MPI_Win *window, int *code,
                             ...) // NOLINT(readability-non-const-parameter)
{
    int class;
    MPI_Error_class(*code, &class);
    MPI_Win_flush_all(*window);
    longjmp(recovery, class);
}

static void jump_from_file(MPI_File *file, int *code,
                           ...) // NOLINT(readability-non-const-parameter)
{
    (void)file, (void)code;
    longjmp(recovery, 1);
}

/* The clock is replayed only if the thread is known to have left the call. */
static void say_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    say("goes on at %ld", now.tv_nsec);
}

static void jumping_handlers(void)
{
    static MPI_Win window;
    MPI_Errhandler handler;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_create_errhandler(jump_from_window, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Win_lock_all(0, window);
    if (setjmp(recovery) != MPI_ERR_RANK) {
        MPI_Put(&value, 1, MPI_INT, size, 0, 1, MPI_INT, window);
        REQUIRE(!"the handler was called");
    }
    say_time();
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    static MPI_File file;
    MPI_File_create_errhandler(jump_from_file, &handler);
    MPI_File_open(WORLD, "handled", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, handler);
    if (!setjmp(recovery)) {
        MPI_File_write_at(file, 0, &value, -1, MPI_INT, MPI_STATUS_IGNORE);
        REQUIRE(!"the handler was called");
    }
    say_time();
    MPI_File_close(&file);
}

static void (*handler_before)(int);
static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals++;
    if (handler_before != SIG_DFL && handler_before != SIG_IGN)
        handler_before(number);
}

static void die_by_default(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* Each rank survives a signal. Then rank 1's handler passes a crash on. */
static void late_handlers(void)
{
    handler_before = signal(SIGTERM, count_signal);
    raise(SIGTERM);
    say("survived %d signal", (int)signals);
    signal(SIGILL, die_by_default);
    MPI_Barrier(WORLD);
    if (rank == 1)
        raise(SIGILL);
    MPI_Barrier(WORLD);
}

__attribute__((noinline)) static void *descend(void *depth)
{
    volatile char frame[512] = {0};
    return value || descend((char *)depth + frame[0]) || frame[1] ? depth : NULL;
}

static void thread_overflow(void)
{
    pthread_t thread;
    MPI_Barrier(WORLD);
    if (rank == 1 && pthread_create(&thread, NULL, descend, &value) == 0)
        pthread_join(thread, NULL);
}

/* Rank 0's first request completes only after rank 0 has helped with its second. */
static void file_progress(void)
{
    MPI_File file;
    MPI_Datatype comb;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    MPI_Type_vector(1000, 1, 2, MPI_CHAR, &comb);
    MPI_Type_commit(&comb);
    MPI_File_open(WORLD, "combed", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank, MPI_CHAR, comb, "native", MPI_INFO_NULL);
    MPI_File_iwrite_all(file, large, 1000, MPI_CHAR, &requests[1]);
    if (rank == 0)
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    MPI_Waitall(2, requests, statuses);
    if (rank == 1)
        send_int(1, 0, 0, WORLD);
    MPI_File_close(&file);
    MPI_Type_free(&comb);
}

static void half_done_polling(void)
{
    MPI_Request requests[2];
    MPI_Isend(&rank, 1, MPI_INT, !rank, 0, WORLD, &requests[0]);
    MPI_Irecv(&value, 1, MPI_INT, !rank, 1, WORLD, &requests[1]);
    for (int sent = 0, received = 0; !sent || !received; sleep_ms(1)) {
        MPI_Test(&requests[1], &received, MPI_STATUS_IGNORE);
        MPI_Test(&requests[0], &sent, MPI_STATUS_IGNORE);
    }
}

/* The root leaves the broadcast, which the other rank has not reached, and crashes. */
static void eager_broadcast(void)
{
    MPI_Barrier(WORLD);
    if (rank == 1)
        gate_wait(0);
    else
        sleep_ms(200);
    MPI_Bcast(large, 2000, MPI_CHAR, 0, WORLD);
    abort();
}

static int query_nothing(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int free_nothing(void *state)
{
    return query_nothing(state, NULL);
}

static int cancel_nothing(void *state, int complete)
{
    (void)complete;
    return free_nothing(state);
}

/* With MISPLACE, rank 1 makes the recorded calls, but waits for a request that nobody completes. */
static void missing_member(void)
{
    MPI_Request request;
    if (rank == 1) {
        MPI_Grequest_start(query_nothing, free_nothing, cancel_nothing, NULL, &request);
        if (!getenv("MISPLACE"))
            MPI_Grequest_complete(request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

/* Rank 1 is asked to end, by rank 0 unless that has been told to refrain. */
static void passed_on_request(void)
{
    int pid = getpid();
    signal(SIGTERM, die_by_default);
    MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);
    MPI_Barrier(WORLD);
    if (rank == 0 && !getenv("REFRAIN"))
        kill(pid, SIGTERM);
    receive_int(!rank, 0, WORLD);
}

static void unwanted_message(void)
{
    MPI_Status status = {0};
    send_int(0, !rank, 0, WORLD);
    for (int found = 0; !found || status.MPI_TAG != 1; sleep_ms(1))
        MPI_Iprobe(!rank, MPI_ANY_TAG, WORLD, &found, &status);
}

static const struct {
    const char *name;
    void (*run)(void);
    int threads;
} corners[] = {
    {"last-send", last_send, MPI_THREAD_SINGLE},
    {"last-exchange", last_exchange, MPI_THREAD_MULTIPLE},
    {"unawaited-buffer", unawaited_buffer, MPI_THREAD_SINGLE},
    {"match-in-finalize", match_in_finalize, MPI_THREAD_SINGLE},
    {"jumping-handler", jumping_handler, MPI_THREAD_SINGLE},
    {"jumping-handlers", jumping_handlers, MPI_THREAD_SINGLE},
    {"late-handlers", late_handlers, MPI_THREAD_SINGLE},
    {"thread-overflow", thread_overflow, MPI_THREAD_FUNNELED},
    {"file-progress", file_progress, MPI_THREAD_SINGLE},
    {"half-done", half_done_polling, MPI_THREAD_SINGLE},
    {"eager-broadcast", eager_broadcast, MPI_THREAD_SINGLE},
    {"missing-member", missing_member, MPI_THREAD_SINGLE},
    {"passed-on-request", passed_on_request, MPI_THREAD_SINGLE},
    {"unwanted-message", unwanted_message, MPI_THREAD_SINGLE},
};

int main(int argc, char **argv)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < COUNT_OF(corners) && argc == 2; i++) {
        if (strcmp(corners[i].name, argv[1]) != 0)
            continue;
        int provided;
        MPI_Init_thread(NULL, NULL, corners[i].threads, &provided);
        steer_start(WORLD);
        say("%s", argv[1]);
        corners[i].run();
        return MPI_Finalize();
    }
    return 2;
}
