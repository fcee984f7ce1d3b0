#include "libshim/core/flush.h"

#include "libbase/map.h"
#include "libshim/core/binding.h"

/* An entry of shim.open_accesses under this target counts the window's others. */
static const uint64_t ALL_TARGETS = UINT64_MAX;

static bool has_role(unsigned id, char role)
{
    return shim_binding->roles[id][role - 'A'];
}

bool shim_flush_watches(unsigned id)
{
    if (id == CALL_MPI_Win_sync)
        return true;
    return has_role(id, 'w') &&
           shim.skips_flushes >=
               (shim.threaded ? FLUSHES_SKIPPED : FLUSHES_SKIPPED_UNLESS_THREADED) &&
           (has_role(id, 'b') || has_role(id, 'B') || shim_binding->traits[id] & TRAIT_ENDS_READS);
}

Idling shim_flush_idling(unsigned id)
{
    if (!shim_flush_watches(id))
        return IDLE_NEVER;
    return id == CALL_MPI_Win_sync || shim.threaded ? IDLE_REVEALING : IDLE_UNSEEN;
}

static void open_access(uint64_t window, uint64_t target)
{
    Map *open = &shim.open_accesses;
    if (base_map_get(open, window, target))
        return;
    base_map_put(open, window, target)->number = 1;
    base_map_put(open, window, ALL_TARGETS)->number++;
}

static void close_access(uint64_t window, uint64_t target)
{
    Map *open = &shim.open_accesses;
    if (!base_map_remove(open, window, target))
        return;
    MapEntry *all = base_map_put(open, window, ALL_TARGETS);
    if (all->number == 1)
        base_map_remove(open, window, ALL_TARGETS);
    else
        all->number--;
}

static void close_all(uint64_t window)
{
    const Map *open = &shim.open_accesses;
    for (size_t i = 0; base_map_get(open, window, ALL_TARGETS); i++) {
        const MapEntry *entry = &open->entries[i % open->capacity];
        if (entry->pointer && entry->a == window && entry->b != ALL_TARGETS)
            close_access(window, entry->b);
    }
}

/* A local flush leaves the operations open at their targets. Only the lower half of a handle's word
 * is defined on every MPI. Under MPI_THREAD_MULTIPLE, timing would decide whether another thread's
 * operation is open, so each thread counts its own. */
static bool note_call(Call *call)
{
    uint64_t window = (uint32_t)*shim_call_arg(call, 'w');
    if (shim.threaded)
        window = base_hash(window, shim_thread.name);
    const Word *rank = shim_call_arg(call, 'p');
    uint64_t target = rank ? (uint32_t)*rank : ALL_TARGETS;
    if (!(shim_binding->traits[call->id] & TRAIT_ENDS_READS)) {
        open_access(window, target);
        return false;
    }
    bool is_open = base_map_get(&shim.open_accesses, window, target);
    bool is_local = format_call_is_local_flush(call->id);
    if (!is_local && rank)
        close_access(window, target);
    else if (!is_local)
        close_all(window);
    return !is_open && format_call_info(call->id)->shape == SHAPE_WIN_FLUSH;
}

bool shim_flush_is_idle(Call *call)
{
    if (!shim_flush_watches(call->id))
        return false;
    if (call->id == CALL_MPI_Win_sync)
        return true;
    bool was_locked = shim_thread.locked;
    shim_lock();
    bool is_idle = note_call(call);
    if (!was_locked)
        shim_unlock();
    return is_idle;
}
