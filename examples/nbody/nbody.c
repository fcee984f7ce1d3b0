/* Bodies under gravity, with the race that makes such codes hard to debug.
 *
 *   mpiexec -n 4 ./nbody [STEPS]
 *
 * At each step a rank works out how its bodies pull on every other rank's, and sends each rank the
 * result. It adds up the pulls on its own bodies as they arrive. Floating-point addition is not
 * associative, so the order of arrival changes the last bits of the sum, and those bits choose
 * where the rank sends next. Every run is correct, and no two are alike.
 */
#include <inttypes.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BODIES = 24, DEFAULT_STEPS = 200 }; /* BODIES on each rank */

static const double TIME_STEP = 0.01;
static const double SOFTENING = 1e-3;

typedef struct {
    double of[BODIES][3];
} Vectors;

enum { DOUBLES = sizeof(Vectors) / sizeof(double) };

static int rank, size;

static Vectors pull(const Vectors *sources, const Vectors *targets)
{
    Vectors result = {0};
    for (int target = 0; target < BODIES; target++)
        for (int source = 0; source < BODIES; source++) {
            double offset[3];
            double square = SOFTENING;
            for (int axis = 0; axis < 3; axis++) {
                offset[axis] = sources->of[source][axis] - targets->of[target][axis];
                square += offset[axis] * offset[axis];
            }
            for (int axis = 0; axis < 3; axis++)
                result.of[target][axis] += offset[axis] / (square * sqrt(square) * BODIES * size);
        }
    return result;
}

static void add(Vectors *sum, double scale, const Vectors *term)
{
    for (int body = 0; body < BODIES; body++)
        for (int axis = 0; axis < 3; axis++)
            sum->of[body][axis] += scale * term->of[body][axis];
}

static uint64_t hash(uint64_t state, uint64_t value)
{
    return (state ^ value) * 0x100000001b3U;
}

static uint64_t hash_bits(const Vectors *vectors)
{
    uint64_t words[DOUBLES];
    uint64_t state = 1;
    memcpy(words, vectors, sizeof words);
    for (int i = 0; i < DOUBLES; i++)
        state = hash(state, words[i]);
    return state ^ state >> 32;
}

/* Sends to rank `first` and on round the ring, and returns the pull on this rank's bodies. */
static Vectors exchange_pulls(const Vectors *positions, int first, Vectors *outgoing,
                              MPI_Request *sends)
{
    for (int i = 0; i < size; i++) {
        int destination = (first + i) % size;
        outgoing[i] = pull(&positions[rank], &positions[destination]);
        MPI_Isend(&outgoing[i], DOUBLES, MPI_DOUBLE, destination, 0, MPI_COMM_WORLD, &sends[i]);
    }
    Vectors sum = {0};
    for (int i = 0; i < size; i++) {
        Vectors term;
        MPI_Recv(&term, DOUBLES, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        add(&sum, 1, &term); /* the race */
    }
    for (int i = 0; i < size; i++)
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    return sum;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_STEPS;
    Vectors *positions = calloc(size, sizeof *positions);
    Vectors *outgoing = calloc(size, sizeof *outgoing);
    MPI_Request *sends = calloc(size, sizeof *sends);
    if (!positions || !outgoing || !sends)
        abort();
    srand48(rank);
    for (int body = 0; body < BODIES; body++)
        for (int axis = 0; axis < 3; axis++)
            positions[rank].of[body][axis] = drand48();

    Vectors velocities = {0};
    uint64_t route = 1;
    int first = rank;
    for (long step = 0; step < steps; step++) {
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, positions, DOUBLES, MPI_DOUBLE, MPI_COMM_WORLD);
        Vectors sum = exchange_pulls(positions, first, outgoing, sends);
        add(&velocities, TIME_STEP, &sum);
        add(&positions[rank], TIME_STEP, &velocities);
        first = (int)(hash_bits(&sum) % (uint64_t)size);
        route = hash(route, (uint64_t)first);
    }

    uint64_t mine[2] = {hash_bits(&positions[rank]), route};
    uint64_t all[2];
    MPI_Reduce(mine, all, 2, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("x = %.17f  bits %016" PRIx64 "  route %016" PRIx64 "\n", positions[0].of[0][0],
               all[0], all[1]);
    free(positions);
    free(outgoing);
    free(sends);
    return MPI_Finalize();
}
