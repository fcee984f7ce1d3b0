/* The main thread clears the halo's sums for the new step, while a worker that computes the
 * boundary may have added to them already. Both hold the lock, so there is no data race.
 *
 * The twin clears the sums before it starts the worker.
 */
#define HAS_THREADS
#include "common.h"

#include <pthread.h>

enum { CELLS = 8, STEPS = 2 };

static pthread_mutex_t halo_lock = PTHREAD_MUTEX_INITIALIZER;
static double halo[CELLS];

static void clear_halo(void)
{
    pthread_mutex_lock(&halo_lock);
    memset(halo, 0, sizeof halo);
    pthread_mutex_unlock(&halo_lock);
}

static void add_flux(double flux)
{
    pthread_mutex_lock(&halo_lock);
    for (int i = 0; i < CELLS; i++)
        halo[i] += flux;
    pthread_mutex_unlock(&halo_lock);
}

static void *compute_boundary(void *unused)
{
    work();
    add_flux(1);
    return unused;
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    for (int step = 0; step < STEPS; step++) {
        pthread_t worker;
        if (fixed)
            clear_halo();
        pthread_create(&worker, NULL, compute_boundary, NULL);
        if (!fixed)
            clear_halo();
        add_flux(2);
        pthread_join(worker, NULL);

        double ghost[CELLS];
        MPI_Sendrecv(halo, CELLS, MPI_DOUBLE, 1 - rank, step, ghost, CELLS, MPI_DOUBLE, 1 - rank,
                     step, WORLD, MPI_STATUS_IGNORE);
        assert(ghost[0] == 3);
    }
    return MPI_Finalize();
}
