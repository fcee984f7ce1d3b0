/* The main thread locks the mesh and then the queue of work. A thread that writes checkpoints locks
 * them in the other order. If each gets its first, the rank hangs, and the others wait for it.
 *
 * The twin takes them in one order.
 */
#define HAS_THREADS
#include "common.h"

#include <pthread.h>

static pthread_mutex_t mesh_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static int cells = 100, queued, saved;

static void refine(void)
{
    pthread_mutex_lock(&mesh_lock);
    cells += 10;
    pthread_mutex_lock(&queue_lock);
    queued += 10;
    pthread_mutex_unlock(&queue_lock);
    pthread_mutex_unlock(&mesh_lock);
}

static void *checkpoint(void *unused)
{
    work();
    pthread_mutex_lock(fixed ? &mesh_lock : &queue_lock);
    pthread_mutex_lock(fixed ? &queue_lock : &mesh_lock);
    saved = cells - queued;
    pthread_mutex_unlock(&mesh_lock);
    pthread_mutex_unlock(&queue_lock);
    return unused;
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    pthread_t writer;
    pthread_create(&writer, NULL, checkpoint, NULL);
    refine();
    pthread_join(writer, NULL);
    int total;
    MPI_Allreduce(&saved, &total, 1, MPI_INT, MPI_SUM, WORLD);
    assert(total == size * 100);
    return MPI_Finalize();
}
