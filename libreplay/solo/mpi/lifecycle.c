/* The beginning and the end of a rank that runs alone. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libreplay/extract/mpi/query.h"
#include "libreplay/os/clock.h"
#include "libreplay/os/signals.h"
#include "libreplay/os/sync.h"
#include "libshim/mpi/errors.h"
#include "libshim/mpi/world.h"
#include "libshim/core/process.h"
#include "libreplay/solo/mpi/serve.h"

enum { NAP_MICROSECONDS = 1000, MOST_NAPS = 2000 };

static void start(void)
{
    solo_log_open();
    shim_mpi.world.rank = solo.file.rank;
    shim_world_follow_rules(&solo.file.meta);
    shim.queries_wanted = true;
    extract_query_load();
}

/* Open MPI 4 would give all lone ranks one folder, which the first to end removes under the others.
 * This one is redirected to the private tree, and so goes with it. */
static void choose_session_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char *path =
        base_format("%s/mpirr-solo-%ld", parent && *parent ? parent : P_tmpdir, KERNEL(getpid, 0));
    setenv("OMPI_MCA_orte_top_session_dir", path, true);
    free(path);
}

/* Nothing is sent, so MPI needs neither a network nor a daemon. */
static void isolate(void)
{
    static const char *const settings[][2] = {
        {"OMPI_MCA_ess_singleton_isolated", "1"},
        {"OMPI_MCA_pml", "ob1"},
        {"OMPI_MCA_btl", "self"},
        {"UCX_TLS", "self"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], true);
    choose_session_folder();
}

int solo_init(Call *call)
{
    if (!shim_dispatch_is_enabled() && !shim_process_is_descendant())
        isolate();
    int result = shim_world_init(call, start);
    if (result == MPI_SUCCESS && shim_dispatch_is_enabled())
        extract_query_open(call);
    return result;
}

/* The rank died inside this call, where there is now no MPI to die in. */
static _Noreturn void die_as_recorded(const Call *call, const Ending *ending)
{
    base_remark("in the job, rank %d ended inside this call of %s", solo.file.rank,
                format_call_name(call->id));
    if (ending->kind == ENDING_CRASH) {
        raise(ending->code);
    } else if (ending->kind == ENDING_MPI_ERROR) {
        shim_thread.raised = (Raised){true, call->id, ending->code, WORD(shim_comm_any())};
        solo_raise();
    }
    exit(ending->code);
}

static bool was_inside(const Call *call)
{
    const ThreadStatus *own = format_threads_find(&solo.file.threads, shim_thread.name);
    const Activity *last = !shim.threaded ? &solo.file.status.activity
                           : own          ? &own->activity
                                          : NULL;
    return last && last->state == ACTIVITY_INSIDE && last->call == call->id;
}

void solo_overrun(const CallFrame *frame)
{
    replay_signals_end_call();
    const RankStatus *recorded = &solo.file.status;
    if (format_ending_is_kill(recorded->ending.kind))
        solo_log_park();
    bool is_inside = was_inside(frame->call);

    while (shim_world_may_end_elsewhere(frame->call, &recorded->ending) &&
           (is_inside || format_status_failed(recorded)))
        solo_log_await_turn(UINT64_MAX, UINT64_MAX);
    if (is_inside && format_status_failed(recorded))
        die_as_recorded(frame->call, &recorded->ending);
    solo_diverge(&frame->envelope);
}

/* MPICH cannot put another process's error code into words. */
void solo_raise(void)
{
    if (solo_log_is_over() && solo.file.status.ending.kind == ENDING_MPI_ERROR) {
        solo_log_stop(STOP_FAILED);
        shim_thread.raised.code = shim_error_class(shim_thread.raised.code);
    }
    shim_errors_raise();
}

int solo_abort(Call *call)
{
    solo_log_stop(STOP_FAILED);
    return shim_world_abort(call);
}

/* Other threads may have made more calls before this one's ending took effect. */
static void await_other_threads(void)
{
    shim_unlock();
    uint64_t notes = 0;
    for (int naps = 0; shim.threaded && !solo_log_is_over() && naps < MOST_NAPS; naps++) {
        if (notes != extract.totals.notes)
            naps = 0;
        notes = extract.totals.notes;
        usleep(NAP_MICROSECONDS);
    }
}

/* A crash is left to run its course, for a debugger or a sanitizer to show. To quit pdb is no
 * ending of the program's. */
void solo_ending(bool certain)
{
    const Ending *ending = &shim.status->ending;
    if (!certain || ending->kind == ENDING_KILLED || solo.is_in_pdb)
        return;
    await_other_threads();
    if (ending->kind == solo.file.status.ending.kind &&
        ending->code == solo.file.status.ending.code)
        replay_sync_finish(true);
    if (ending->kind == ENDING_EXIT && !shim_thread.call && !solo_log_is_over()) {
        fflush(NULL);
        solo_diverge(NULL);
    }
    if (ending->kind == ENDING_EXIT) {
        replay_signals_close();
        replay_clock_close();
        if (!solo.supervised)
            replay_sync_exit_if_departed();
    }
    if (ending->kind == ENDING_EXIT && format_status_failed(shim.status))
        solo_log_stop(STOP_FAILED);
    solo.slot->state = format_status_failed(shim.status) ? BOARD_FAILED : BOARD_FINISHED;
}
