#include "libshim/mpi/world.h"

#include <stdlib.h>

#include "libshim/core/ending.h"
#include "libshim/core/flush.h"
#include "libshim/core/process.h"
#include "libshim/files/guard.h"
#include "libshim/mpi/buffered.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/errors.h"
#include "libshim/mpi/window.h"
#include "libshim/os/signals.h"

static bool is_spawned(const Call *call)
{
    MPI_Comm parent = MPI_COMM_NULL;
    if (call->id != CALL_MPI_Session_init)
        REAL(MPI_Comm_get_parent)(&parent);
    return parent != MPI_COMM_NULL;
}

static void find_place(const Call *call)
{
    MPI_Group *group = &shim_mpi.world.group;
    if (call->id == CALL_MPI_Session_init) {
        /* A session's handle is of the same sort as any other. */
        MPI_Group session = *(MPI_Group *)shim_pointer(call->args[2]);
        REAL_WORDS(MPI_Group_from_session_pset, WORD(session), (Word) "mpi://WORLD", (Word)group);
    } else {
        REAL(MPI_Comm_group)(MPI_COMM_WORLD, group);
    }
    REAL(MPI_Group_rank)(*group, &shim_mpi.world.rank);
    REAL(MPI_Group_size)(*group, &shim_mpi.world.size);
}

/* Each session has a thread level of its own, so any session counts. */
static int thread_level(const Call *call)
{
    int level = MPI_THREAD_MULTIPLE;
    if (call->id != CALL_MPI_Session_init)
        REAL(MPI_Query_thread)(&level);
    return level;
}

int shim_world_init(Call *call, void (*start)(void))
{
    bool first = !shim_dispatch_is_enabled();
    shim_signals_unwatch_early();
    if (first && shim_process_is_descendant())
        return shim_forward(call);
    shim_process_record_dir();
    shim_guard_rank();
    int result = shim_forward(call);
    if (result != MPI_SUCCESS || (first && is_spawned(call)))
        return result;

    if (shim_mpi.world.users++ == 0) {
        find_place(call);
        shim_errors_open();
    }
    if (call->id != CALL_MPI_Session_init) {
        shim_comm_add_predefined();
        shim_window_open();
    }
    int level = thread_level(call);
    shim_mpi.world.threaded = level == MPI_THREAD_MULTIPLE;
    shim.serialized = level == MPI_THREAD_SERIALIZED;
    if (first) {
        start();
        shim.status->calls = 1;
        shim.status->activity =
            (Activity){.call = call->id, .state = ACTIVITY_INSIDE, .thread = shim_thread.name};
        shim_process_mark_descendants();
        shim_ending_watch();
        shim_signals_watch();
    } else {
        shim.threaded |= shim_mpi.world.threaded;
    }
    shim.status->finalized = false;
    shim_dispatch_enable(true);
    shim_lock();
    return result;
}

int shim_world_finalize(Call *call)
{
    bool last = --shim_mpi.world.users == 0;
    if (last)
        shim_buffered_close();
    int result = shim_forward_unlocked(call);
    if (result == MPI_SUCCESS)
        shim.status->finalized = last;
    else
        shim_mpi.world.users++;
    return result;
}

int shim_world_abort(Call *call)
{
    shim_ending_note(ENDING_ABORT, (int)call->args[1], NULL);
    int result = shim_forward_unlocked(call);
    if (result == MPI_SUCCESS)
        shim_ending_await();
    return result;
}

/* A program calls MPI_Finalize only once its other threads have made their last MPI calls. */
bool shim_world_may_end_elsewhere(const Call *call, const Ending *ending)
{
    bool takes_a_call = ending->kind == ENDING_ABORT || ending->kind == ENDING_MPI_ERROR;
    return shim.threaded && shim.has_threads && !(takes_a_call && call->id == CALL_MPI_Finalize);
}

char *shim_world_version(void)
{
    char *text = base_alloc(1, 2 * MPI_MAX_LIBRARY_VERSION_STRING);
    int length;
    REAL(MPI_Get_library_version)(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!strchr(" \t", *in) || !strchr(" \t", in[1]))
            *out++ = (char)(*in == '\t' ? ' ' : *in);
    *out = '\0';
    return text;
}

void shim_world_choose_rules(Meta *meta)
{
    format_meta_add_number(meta, "threaded", shim_mpi.world.threaded);
    format_meta_add_number(meta, "skips_flushes", FLUSHES_SKIPPED);
    format_meta_add_number(meta, "defers_handlers", true);
    shim_world_follow_rules(meta);
}

void shim_world_follow_rules(const Meta *meta)
{
    shim.threaded = format_meta_number(meta, "threaded", 0);
    shim.skips_flushes = (uint8_t)format_meta_number(meta, "skips_flushes", FLUSHES_KEPT);
    shim.defers_handlers = format_meta_number(meta, "defers_handlers", 0);
}
