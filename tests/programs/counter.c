/* The ranks take tasks from a counter in rank 0's window, and say which they got.
 *
 * threads  two threads of each rank do so
 * endless  until the job is killed
 * crash    the rank that gets the last task crashes
 * many     the counter is in the last of many windows, and is used in a fence epoch
 * wrong    first come calls that MPI must refuse, and last a window that is never freed
 * stray    rank 0 starts the counter at the timing, by a store that nothing records
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "tests/programs/race.h"

enum { TASKS = 40, MANY = 65 };

static const char *mode;
static MPI_Win windows[MANY], window;

static int is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static int fetch(int target, int *task)
{
    static const int one = 1;
    return MPI_Fetch_and_op(&one, task, MPI_INT, target, 0, MPI_SUM, window);
}

/* The first task goes to the rank that the timing names. */
static void *work(void *result)
{
    uint64_t *tasks = result;
    if (rank != timing)
        gate_wait(0);
    for (int task = 0; task < TASKS || is("endless");) {
        fetch(0, &task);
        MPI_Win_flush(0, window);
        gate_open(0);
        if (is("threads"))
            *tasks |= (uint64_t)1 << task;
        else
            say("varies task %d", task);
        if (is("crash") && task == TASKS - 1)
            raise(SIGSEGV);
        if (!is("endless"))
            sleep_ms(1);
    }
    return NULL;
}

static void work_in_threads(void)
{
    pthread_t other;
    uint64_t tasks[2] = {0};
    pthread_create(&other, NULL, work, &tasks[1]);
    work(&tasks[0]);
    pthread_join(other, NULL);
    say("varies tasks %llx %llx", (unsigned long long)tasks[0], (unsigned long long)tasks[1]);
}

static void say_class(const char *what, int code)
{
    MPI_Error_class(code, &code);
    say("%s: class %d", what, code);
}

static void misuse(void)
{
    int task;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    say_class("lock of no rank", MPI_Win_lock(MPI_LOCK_SHARED, size, 0, window));
    MPI_Win_fence(0, window);
    say_class("no rank", fetch(size, &task));
    say_class("null rank", fetch(MPI_PROC_NULL, &task));
    say_class("bad count", MPI_Accumulate(&task, -1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

int main(int argc, char **argv)
{
    mode = argc > 1 ? argv[1] : "";
    int provided;
    MPI_Init_thread(NULL, NULL, is("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    steer_start_world();
    int *counter;
    int count = is("many") ? MANY : 1;
    for (int i = 0; i < count; i++)
        MPI_Win_allocate(2 * sizeof(double), 1, MPI_INFO_NULL, WORLD, &counter, &windows[i]);
    window = windows[count - 1];
    *counter = is("stray") ? timing : 0;
    if (is("wrong"))
        misuse();
    if (is("many")) {
        MPI_Win_fence(0, window);
        fetch(0, &provided);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    }
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    MPI_Barrier(WORLD);
    if (is("threads"))
        work_in_threads();
    else
        work(&(uint64_t){0});
    MPI_Win_unlock_all(window);

    for (int i = 0; i < count; i++)
        MPI_Win_free(&windows[i]);
    if (is("wrong"))
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
