/* Reductions of every form, whose results have other bits under the other timing.
 *
 * The arguments are how many reductions with constant bits come first, and the one form that is to
 * vary; without that, all do. It is their terms that vary; layout.c has MPI vary.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

enum { LONG = 5000 };

static const char *chosen, *form;
static double in[LONG], out[LONG];

static void begin(const char *name)
{
    form = name;
    for (int i = 0; i < LONG; i++) {
        in[i] = rank + i + (!chosen || strcmp(chosen, name) == 0 ? timing * 0x1p-30 : 0);
        out[i] = -1;
    }
}

static void end(int last)
{
    say("%s: %a %a %a", form, out[0], out[1], out[last]);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_spaced(void *terms, void *sums, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 3 * *count; i += 3) {
        ((double *)sums)[i] += ((double *)terms)[i];
        ((double *)sums)[i + 2] += ((double *)terms)[i + 2];
    }
}

static void blocking(void)
{
    begin("MPI_Allreduce");
    MPI_Allreduce(in, out, LONG, MPI_DOUBLE, MPI_SUM, WORLD);
    end(LONG - 1);
    begin("MPI_Reduce");
    memcpy(out, in, rank == 0 ? sizeof in : 0);
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : in, rank == 0 ? out : NULL, LONG, MPI_DOUBLE, MPI_PROD, 0,
               WORLD);
    end(LONG - 1);
    begin("MPI_Exscan");
    MPI_Exscan(in, out, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
    if (rank > 0)
        end(2);
    begin("MPI_Reduce_scatter");
    MPI_Reduce_scatter(in, out, (int[]){1, 2}, MPI_DOUBLE, MPI_SUM, WORLD);
    end(2);
}

/* The datatype has gaps, and is freed while the reduction is pending. */
static void nonblocking(void)
{
    MPI_Datatype spaced;
    MPI_Op add;
    MPI_Request requests[2];
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(add_spaced, 1, &add);
    begin("MPI_Iallreduce");
    MPI_Iallreduce(in, out, 2, spaced, add, WORLD, &requests[0]);
    MPI_Type_free(&spaced);
    MPI_Ibarrier(WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    end(5);

    begin("MPI_Iscan");
    MPI_Iscan(in, out, 2, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    for (int done = 0; !done;)
        MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
    end(2);
    out[0] = timing;
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    REQUIRE(out[0] == timing);

    MPI_Allreduce_init(in, out, 2, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    for (int round = 0; round < 2; round++) {
        begin(round ? "Allreduce_init" : "first start");
        MPI_Start(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        end(2);
    }
    MPI_Request_free(requests);
}

/* The padding of a long double varies, and must not count. */
static void padded(void)
{
    long double terms[2];
    memset(terms, timing, sizeof terms);
    *(volatile long double *)terms = rank;
    MPI_Allreduce(&terms[0], &terms[1], 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}

int main(int argc, char **argv)
{
    steer_init();
    REQUIRE(size == 2);
    chosen = argc > 2 ? argv[2] : NULL;
    padded();
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        MPI_Allreduce(&(double){1.0 / (double)i}, out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    blocking();
    nonblocking();
    return MPI_Finalize();
}
