/* Under timing 1 a thread takes a lock once more, which changes neither a call nor the output.
 *
 *   departing EXIT-STATUS [polls]
 */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/programs/race.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *take_lock(void *unused)
{
    for (int round = 0; round < (timing ? 2 : 1); round++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    steer_start(WORLD);
    REQUIRE(argc >= 2);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, take_lock, NULL);
    if (argc > 2)
        poll(NULL, 0, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    MPI_Finalize();
    return (int)strtol(argv[1], NULL, 10);
}
