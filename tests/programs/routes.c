/* Reaches MPI by the route that its first argument names, and has a race there. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/programs/race.h"

static int (*gather)(MPI_Comm comm, MPI_Datatype type, long *now);
static __typeof__(&MPI_Recv) receive;

static long nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_nsec;
}

static int gather_by_pointer(MPI_Comm comm, MPI_Datatype type, long *now)
{
    int value = -1;
    receive(&value, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    *now = nanoseconds();
    return value;
}

static void race_there(void)
{
    steer_race();
    if (rank != 0) {
        send_int(rank, 0, 0, WORLD);
        return;
    }
    long now;
    int first = gather(WORLD, MPI_INT, &now);
    gate_open(0);
    say_pair("race there", first, gather(WORLD, MPI_INT, &now));
    say("varies %ld", now);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    race("race in a callback");
    say("varies %ld %.9f", nanoseconds(), MPI_Wtime());
    return MPI_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_time(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    *(long *)out += *(long *)in + nanoseconds();
}

static void use_callbacks(void)
{
    int key;
    MPI_Op operation;
    long sum = 0;
    MPI_Op_create(add_time, 0, &operation);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, operation, WORLD);
    MPI_Op_free(&operation);
    say("varies %ld", sum);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void share_window(void)
{
    int *base;
    int unit;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &base);
    REQUIRE(bytes > 0);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    steer_init();
    const char *route = argv[1];
    if (strcmp(route, "callbacks") == 0) {
        use_callbacks();
    } else if (strcmp(route, "window") == 0) {
        share_window();
    } else if (strcmp(route, "job") == 0) {
        REQUIRE(rank != 0 || system(argv[2]) == 0); /* NOLINT(cert-env33-c) */
    } else if (argc == 3) {
        int binding = strcmp(route, "lazy") == 0 ? RTLD_LAZY : RTLD_NOW;
        void *plugin = dlopen(argv[2], binding | RTLD_DEEPBIND);
        receive = (__typeof__(receive))dlsym(plugin, "MPI_Recv");
        gather = strcmp(route, "dlsym") == 0 ? gather_by_pointer
                                             : (__typeof__(gather))dlsym(plugin, "gather");
        race_there();
    }
    return MPI_Finalize();
}
