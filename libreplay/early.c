#include "libreplay/early.h"

#include <stdlib.h>
#include <unistd.h>

#include "libreplay/log.h"
#include "libshim/core/agent.h"
#include "libshim/core/process.h"
#include "libshim/os/signals.h"

/* A rank that loads MPI later is not known here, and the supervisor would await it for ever. */
enum { NAP_MICROSECONDS = 1000, MOST_NAPS = 10000 };

static BoardSlot *slot;

static void arrive(BoardState state)
{
    slot->identity = base_identity_own();
    slot->status.ending = shim.status->ending;
    slot->exhausted = true;
    slot->state = state;
}

/* The rank is held so that the launcher does not kill another that is about to fail. */
static void report(void)
{
    arrive(BOARD_FAILED);
    for (int naps = 0; !slot->release && naps < MOST_NAPS; naps++)
        usleep(NAP_MICROSECONDS);
}

void replay_early_reach_init(void)
{
    if (!slot)
        return;
    arrive(BOARD_PARKED);
    for (;;)
        usleep(NAP_MICROSECONDS);
}

static __attribute__((constructor)) void watch(void)
{
    int rank = base_variable(VARIABLE_DIR) ? shim_process_expected_rank() : -1;
    if (rank < 0)
        return;
    Meta meta = {0};
    char *path = base_format(RANK_FILE_FORMAT, shim_process_record_dir(), rank);
    format_meta_read_first(path, &meta);
    if (format_meta_number(&meta, "before_init", 0)) {
        shim_agent_claim(rank);
        slot = shim_process_map_slot(rank);
    }
    if (slot)
        shim_signals_watch_early(report);
    format_meta_free(&meta);
    free(path);
}
