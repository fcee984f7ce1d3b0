/* A short program that strays from its usual course as the variable DEVIATE says. */
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

enum { TAG_PAIR = 4, TAG_SCATTERED, SCATTERED = 20000 };

static int deviates(const char *how, int on_rank)
{
    const char *chosen = getenv("DEVIATE");
    return chosen && strcmp(chosen, how) == 0 && rank == on_rank;
}

__attribute__((noinline)) static void exchange(MPI_Comm copy)
{
    int values[3] = {1, 2 + deviates("payload", 1), 3};
    int flag;
    if (deviates("call", 2))
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_PAIR, WORLD, &flag, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(values, 2 + deviates("size", 1), MPI_INT, deviates("destination", 1) ? 0 : 2,
                 TAG_PAIR, WORLD);
    if (rank == 2)
        MPI_Recv(values, 3, MPI_INT, deviates("source", 2) ? 0 : 1, TAG_PAIR + deviates("tag", 2),
                 deviates("comm", 2) ? copy : WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(values, 1, MPI_INT, deviates("root", 2), WORLD);
}

/* Sends that follow no pattern, which a recorder may keep only as a digest. */
static void scatter(void)
{
    unsigned state = 1;
    char message[64] = {0};
    for (int i = 0; i < SCATTERED; i++) {
        state = state * 1103515245 + 12345;
        int bytes = (int)(state >> 16) % 60 + (i == SCATTERED - 9 && deviates("scattered", 1));
        if (rank == 1)
            MPI_Send(message, bytes, MPI_CHAR, MPI_PROC_NULL, TAG_SCATTERED, WORLD);
    }
}

int main(void)
{
    steer_init();
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    race("race before deviating");
    if (deviates("slow", 1))
        sleep_ms(12000);
    if (deviates("crash", 1))
        abort();
    if (deviates("exit", 1))
        return 0;
    if (!deviates("early", 1))
        exchange(copy);
    scatter();
    if (deviates("extra", 2))
        send_int(0, 0, TAG_PAIR, WORLD);
    MPI_Finalize();
    return deviates("status", 2);
}
