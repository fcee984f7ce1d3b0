#include "librecord/steer/steer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "librecord/steer/call.h"
#include "libshim/core/process.h"

static bool is_collective(const SteeredCall *steered)
{
    return steered->shape == SHAPE_COLLECTIVE &&
           shim_comm(HANDLE(MPI_Comm, *shim_call_arg(steered->call, 'c')))->number != COMM_ID_NONE;
}

static int around(Call *call)
{
    int saved = errno;
    SteeredCall steered;
    steer_call_read(call, &steered);
    steered.position = steering.position;
    steered.synchronous =
        steering.unbuffered && (steered.shape == SHAPE_SEND || steered.shape == SHAPE_SEND_INIT ||
                                steered.shape == SHAPE_START || is_collective(&steered));
    if (!(steering.has_plan && steer_follow_decide(&steered)) && steering.has_chaos)
        steer_chaos_decide(&steered);
    errno = saved;

    uint64_t polls = shim.status->polls;
    int result = steer_hooks_run(&steered, steering.backend.handlers[steered.shape]);

    /* A test of inactive requests may be marked as missed, but is logged, and so is a move. */
    steered.failed = call->missed && shim.status->polls != polls;
    steering.position += !steered.failed && control_plan_counts(call->id);
    steer_previous_call = call->id;
    if (steering.has_plan)
        steer_follow_update(&steered, result);
    if (steering.has_chaos && result == MPI_SUCCESS)
        steer_chaos_linger(&steered);
    return result;
}

/* "SEED", "unbuffered" or "SEED,unbuffered" */
static void read_chaos(const char *setting)
{
    char *rest = (char *)setting;
    steering.has_chaos = isdigit((unsigned char)*setting);
    errno = 0;
    uint64_t seed = steering.has_chaos ? strtoull(setting, &rest, 10) : 0;
    steering.unbuffered = strcmp(rest, steering.has_chaos ? ",unbuffered" : "unbuffered") == 0;
    if (errno || (*rest && !steering.unbuffered))
        base_fatal("MPIRR_CHAOS is '%s'; it must be SEED, unbuffered or SEED,unbuffered", setting);
    steer_chaos_start(seed);
}

void record_steer_start(Meta *meta)
{
    const char *chaos = base_variable(VARIABLE_CHAOS);
    const char *plans = shim_process_path(VARIABLE_STEER);
    if (chaos && *chaos) {
        read_chaos(chaos);
        format_meta_add(meta, "chaos", chaos);
    }
    record_holds_start(shim_mpi.world.rank, shim_process_path(VARIABLE_HOLDS),
                       steering.has_chaos ? steer_chaos_draw_hold : NULL, steering.chaos.rank_seed);
    steering.has_plan = plans;
    if (steering.has_plan)
        steer_follow_start(plans);
    if (!steering.has_plan && !steering.has_chaos && !steering.unbuffered)
        return;
    steer_previous_call = shim_thread.call->id;
    steer_hooks_install();
    steering.backend = *shim.backend;
    steering.backend.around = around;
    steering.backend.shortcuts = NULL;
    shim.backend = &steering.backend;
}
