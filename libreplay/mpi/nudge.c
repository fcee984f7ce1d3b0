#include "libreplay/mpi/nudge.h"

#include "libreplay/mpi/handlers.h"

/* With no event between them. */
enum { ROUNDS_PER_NUDGE = 64 };

static struct {
    bool is_armed;
    MPI_Comm parent, made;
    MPI_Request making;
    uint64_t events, rounds;
} nudge;

void replay_nudge_open(void)
{
    nudge.making = MPI_REQUEST_NULL;
    REAL(MPI_Comm_split)(MPI_COMM_SELF, 0, 0, &nudge.parent);
}

void replay_nudge_arm(void)
{
    nudge.is_armed = true;
}

void replay_nudge(void)
{
    if (LIKELY(!nudge.is_armed) || !shim.has_threads)
        return;
    if (nudge.making != MPI_REQUEST_NULL) {
        int done;
        if (REAL(MPI_Test)(&nudge.making, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done)
            REAL(MPI_Comm_free)(&nudge.made);
        return;
    }
    nudge.rounds = nudge.events == replayer.slot->events ? nudge.rounds + 1 : 1;
    nudge.events = replayer.slot->events;
    if (nudge.rounds % ROUNDS_PER_NUDGE == 0)
        REAL(MPI_Comm_idup)(nudge.parent, &nudge.made, &nudge.making);
}

void replay_nudge_close(void)
{
    if (nudge.is_armed)
        REAL(MPI_Wait)(&nudge.making, MPI_STATUS_IGNORE);
    nudge.is_armed = false;
}
