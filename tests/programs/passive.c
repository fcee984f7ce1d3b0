/* One rank waits outside MPI for something that the other does, where mpirr's order of one-sided
 * calls could keep that from coming.
 *
 *   passive CALLS WAIT...
 *
 * For each WAIT, rank 1 waits in that way while rank 0 makes calls which need not wait for it:
 *
 * batch    two accumulates
 * request  MPI_Raccumulate
 *
 * With `unflushed`, it is rank 0 that waits, for rank 1 to have seen an accumulate. The WAITs
 * `worker`, `away`, `types` and `inside` are what mpirr's help must not disturb, and `jump`,
 * `fault` and `operation` what must not end it. PASSIVE_LEVEL may be `serialized` or `multiple`.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/race.h"

static long memory[4];
static MPI_Win window;
static const long one = 1;
static FILE *stream; /* the named pipe "stream" */

static bool is(const char *word, const char *other)
{
    return strcmp(word, other) == 0;
}

static void *read_stream(void *unused)
{
    REQUIRE(fgetc(stream) == 'x');
    return unused;
}

static void *read_and_tell(void *has_read)
{
    read_stream(NULL);
    atomic_store((atomic_int *)has_read, 1);
    syscall(SYS_futex, has_read, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

/* MPI's progress makes and frees such objects too. */
static void make_type(void)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&type);
}

/* No function of libc's shows that the main thread waits. */
static void wait_unseen(const char *how)
{
    pthread_t reader;
    atomic_int has_read = 0;
    pthread_create(&reader, NULL, read_and_tell, &has_read);
    while (!has_read) {
        if (is(how, "futex"))
            syscall(SYS_futex, &has_read, FUTEX_WAIT_PRIVATE, 0, NULL);
        else if (is(how, "types"))
            make_type();
    }
    pthread_join(reader, NULL);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void reduce(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    *(long *)to += *(long *)from;
}

static void reduce_with_own_operation(void)
{
    MPI_Op operation;
    MPI_Request request;
    long sum;
    MPI_Op_create(reduce, true, &operation);
    MPI_Iallreduce(&one, &sum, 1, MPI_LONG, operation, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Op_free(&operation);
}

static sigjmp_buf escape;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    siglongjmp(escape, 1);
}

static void leave_call_by_jump(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    if (!sigsetjmp(escape, false))
        MPI_Send(&one, 1, MPI_LONG, 99, 0, WORLD);
}

static _Alignas(1 << 16) volatile char guarded[1 << 16];

/* As a garbage collector does. */
static void mend_fault(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): a plain system call */
    mprotect((void *)guarded, sizeof guarded, PROT_READ | PROT_WRITE);
}

static void *make_fault(void *unused)
{
    mprotect((void *)guarded, sizeof guarded, PROT_NONE);
    guarded[0] = 1;
    return unused;
}

static void run_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void wait_outside(const char *how)
{
    if (is(how, "gate")) {
        gate_wait(0);
    } else if (is(how, "file")) {
        while (access("flag", F_OK) != 0)
            continue;
    } else if (is(how, "open")) {
        close(open("pipe", O_RDONLY));
    } else if (is(how, "child")) {
        REQUIRE(system(": <pipe") == 0); /* NOLINT(cert-env33-c) */
    } else if (is(how, "join")) {
        run_thread(read_stream);
    } else if (is(how, "futex") || is(how, "spin") || is(how, "types")) {
        wait_unseen(how);
    } else {
        REQUIRE(!is(how, "poll") || poll(&(struct pollfd){fileno(stream), POLLIN, 0}, 1, -1) == 1);
        for (int count = 0; is(how, "sync") && count == 0; ioctl(fileno(stream), FIONREAD, &count))
            MPI_Win_sync(window);
        for (int count = 0; is(how, "self") && count == 0; ioctl(fileno(stream), FIONREAD, &count))
            MPI_Barrier(MPI_COMM_SELF);
        read_stream(NULL);
    }
}

static void release(const char *how)
{
    if (is(how, "gate"))
        gate_open(0);
    else if (is(how, "file") || is(how, "open") || is(how, "child"))
        close(open(is(how, "file") ? "flag" : "pipe", O_WRONLY | O_CREAT, 0666));
    else
        REQUIRE(write(fileno(stream), "x", 1) == 1);
}

static void add(void)
{
    MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window);
}

static void hold_target_up(const char *calls, const char *how)
{
    if (rank == 1) {
        wait_outside(how);
        return;
    }
    sleep_ms(100);
    MPI_Request request = MPI_REQUEST_NULL;
    if (is(calls, "request"))
        MPI_Raccumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window, &request);
    else
        add();
    if (is(calls, "batch"))
        add();
    release(how);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void hold_origin_up(const char *how, long sum)
{
    if (rank == 0) {
        add();
        wait_outside(how);
        return;
    }
    for (long seen = 0; seen < sum; sleep_ms(1)) {
        MPI_Fetch_and_op(NULL, &seen, MPI_LONG, 1, 0, MPI_NO_OP, window);
        MPI_Win_flush(1, window);
        MPI_Iprobe(0, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
    release(how);
}

/* The target takes each datatype apart in its progress, and makes its own meanwhile. */
static void share_types(void)
{
    if (rank == 1) {
        wait_outside("types");
        return;
    }
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &type);
    MPI_Type_commit(&type);
    static const long ones[] = {1, 1};
    MPI_Request requests[40];
    for (int i = 0; i < 40; i++)
        MPI_Raccumulate(ones, 2, MPI_LONG, 1, sizeof one, 1, type, MPI_SUM, window, &requests[i]);
    MPI_Type_free(&type);
    release("types");
    for (int i = 0; i < 40; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void expect_no_progress(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)from, (void)to, (void)count, (void)type;
    long before = *(volatile long *)memory;
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_sec = 1});
    REQUIRE(*(volatile long *)memory == before);
}

/* The target is inside a call that makes no progress, so no other thread may. */
static void stay_inside(void)
{
    if (rank == 1) {
        MPI_Op operation;
        MPI_Op_create(expect_no_progress, true, &operation);
        MPI_Reduce_local(&one, &(long){0}, 1, MPI_LONG, operation);
        MPI_Op_free(&operation);
    }
    hold_target_up("request", "read");
}

/* MPI promises nothing until the next fence, but the accumulate does arrive. */
static void await_in_fence(void)
{
    static volatile long sum;
    MPI_Win fenced;
    MPI_Win_create((void *)&sum, sizeof sum, 1, MPI_INFO_NULL, WORLD, &fenced);
    MPI_Win_fence(0, fenced);
    if (rank == 0) {
        MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, fenced);
        wait_outside("read");
    } else {
        for (; !sum; sleep_ms(1))
            MPI_Win_flush(0, window);
        release("read");
    }
    MPI_Win_fence(0, fenced);
    MPI_Win_free(&fenced);
}

/* Rank 0 waits for a lock whose holder is asleep, which is no hang. */
static void sleep_with_lock(void)
{
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 1)
        sleep_ms(3000);
    else
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Win_unlock(1, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);
}

/* For a worker: more than the thread level allows, as programs get away with. */
static void *fetch_often(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        MPI_Fetch_and_op(&one, &(long){0}, MPI_LONG, 1 - rank, 0, MPI_SUM, window);
        MPI_Win_flush(1 - rank, window);
    }
    return unused;
}

/* An accumulate is waiting, and its target stays away until this rank's sleep is over. */
static void outsleep_patience(void)
{
    if (rank == 1) {
        for (int count = 0; count == 0; ioctl(fileno(stream), FIONREAD, &count))
            continue;
        read_stream(NULL);
        return;
    }
    add();
    sleep_ms(1500);
    release("read");
}

int main(int argc, char **argv)
{
    const char *name = getenv("PASSIVE_LEVEL");
    int level = !name                  ? MPI_THREAD_FUNNELED
                : is(name, "multiple") ? MPI_THREAD_MULTIPLE
                                       : MPI_THREAD_SERIALIZED;
    signal(SIGSEGV, mend_fault);
    MPI_Init_thread(NULL, NULL, level, &level);
    steer_start_world();
    steer_round();
    stream = fopen("stream", "r+");
    REQUIRE(stream != NULL);
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    if (rank == 0)
        add();
    for (int i = 2; i <= argc; i++) {
        MPI_Win_flush_all(window);
        MPI_Barrier(WORLD);
        if (i == argc)
            break;
        if (is(argv[i], "worker"))
            run_thread(fetch_often);
        else if (is(argv[i], "jump"))
            leave_call_by_jump();
        else if (is(argv[i], "fault"))
            run_thread(make_fault);
        else if (is(argv[i], "away"))
            outsleep_patience();
        else if (is(argv[i], "types"))
            share_types();
        else if (is(argv[i], "inside"))
            stay_inside();
        else if (is(argv[i], "fence"))
            await_in_fence();
        else if (is(argv[i], "lock"))
            sleep_with_lock();
        else if (is(argv[i], "operation"))
            reduce_with_own_operation();
        else if (is(argv[1], "unflushed"))
            hold_origin_up(argv[i], i);
        else
            hold_target_up(argv[1], argv[i]);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    say("has %ld and %ld", memory[0], memory[1]);
    MPI_Finalize();
    if (is(argv[1], "batch"))
        pthread_exit(NULL);
    return 0;
}
