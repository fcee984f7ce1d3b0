// Two threads of a parallel region take two of C++'s locks, each in another order.
#include <mpi.h>
#include <mutex>
#include <omp.h>

static std::mutex locks[2];

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#pragma omp parallel num_threads(2)
    {
        std::lock_guard<std::mutex> first(locks[omp_get_thread_num()]);
#pragma omp barrier
        std::lock_guard<std::mutex> second(locks[1 - omp_get_thread_num()]); /* the second lock */
    }
    return MPI_Finalize();
}
