#include "libshim/core/flush.h"

#include "libbase/map.h"
#include "libshim/core/binding.h"

/* An entry of shim.open_accesses under this target counts the window's others. */
static const uint64_t ALL_TARGETS = UINT64_MAX;

static bool has_role(unsigned id, char role)
{
    return shim_binding->roles[id][role - 'A'];
}

/* Under MPI_THREAD_MULTIPLE, timing would decide whether another thread's operation is open. */
bool shim_flush_watches(unsigned id)
{
    if (id == CALL_MPI_Win_sync)
        return true;
    return has_role(id, 'w') && shim.skips_idle_flushes && !shim.threaded &&
           (has_role(id, 'b') || has_role(id, 'B') || shim_binding->traits[id] & TRAIT_ENDS_READS);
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
 * is defined on every MPI. */
bool shim_flush_is_idle(Call *call)
{
    if (!shim_flush_watches(call->id))
        return false;
    if (call->id == CALL_MPI_Win_sync)
        return true;
    uint64_t window = (uint32_t)*shim_call_arg(call, 'w');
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
