#include "libreplay/extract/mpi/window.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libreplay/extract/mpi/query.h"
#include "libshim/mpi/bits.h"

/* Memory is compared by the page, and a page that differs is compared by the grain. */
enum { PAGE = 4096, GRAIN = 16 };

struct Region {
    Word window;
    uint8_t *memory, *copy;
    size_t size;
    bool is_mpis; /* the memory goes with the window */
};

static void add_region(Word window, Word memory, Word size, bool is_mpis)
{
    if (!memory || !size)
        return;
    extract.regions.all = base_reserve(extract.regions.all, &extract.regions.capacity,
                                       extract.regions.count + 1, sizeof *extract.regions.all);
    extract.regions.all[extract.regions.count++] =
        (Region){window, shim_pointer(memory), base_alloc(size, 1), size, is_mpis};
}

/* `memory` is NULL for all of the window's. */
static void drop_regions(Word window, const void *memory, bool only_mpis)
{
    size_t kept = 0;
    for (const Region *region = extract.regions.all;
         region < extract.regions.all + extract.regions.count; region++) {
        if (region->window == window && (!memory || region->memory == memory) &&
            (region->is_mpis || !only_mpis))
            free(region->copy);
        else
            extract.regions.all[kept++] = *region;
    }
    extract.regions.count = kept;
}

static bool differs(const Region *region, size_t at, size_t size)
{
    return memcmp(region->memory + at, region->copy + at, MIN(size, region->size - at)) != 0;
}

/* Finds the next stretch that has changed from *start on, and copies it. Returns its size, or 0. */
static size_t take_change(const Region *region, size_t *start)
{
    size_t at = *start;
    while (at < region->size && !differs(region, at, GRAIN))
        at += at % PAGE == 0 && !differs(region, at, PAGE) ? PAGE : GRAIN;
    if (at >= region->size)
        return 0;
    size_t end = at + GRAIN;
    while (end < region->size && differs(region, end, GRAIN))
        end += GRAIN;
    end = MIN(end, region->size);
    memcpy(region->copy + at, region->memory + at, end - at);
    *start = at;
    return end - at;
}

/* The whole copy is put back: another rank may have undone a store of the program's, which leaves
 * no difference. */
static void exchange_bytes(const Region *region)
{
    for (size_t at = 0, size;; at += size) {
        size_t start = at;
        size = extract_move_number(SECTION_DATA, extract.serving ? 0 : take_change(region, &start));
        if (size == 0)
            break;
        size_t gap = extract_move_number(SECTION_DATA, start - at);
        if (gap > region->size - at || size > region->size - at - gap)
            extract_fail_corrupt();
        at += gap;
        extract_move(SECTION_DATA, region->copy + at, size);
        extract.totals.received += size;
    }
    if (extract.serving)
        memcpy(region->memory, region->copy, region->size);
}

static void exchange_region(const Region *region)
{
    Message whole = {region->memory, (int64_t)region->size, .type = MPI_BYTE};
    Region on_host = *region;
    on_host.memory = shim_bits_open(&whole);
    exchange_bytes(&on_host);
    shim_bits_close(&whole, on_host.memory, extract.serving);
}

static Word window_at(const Word *pointer)
{
    return *pointer ? WORD(*(MPI_Win *)shim_pointer(*pointer)) : 0;
}

Word extract_window_begin(Call *call)
{
    if (call->id == CALL_MPI_Win_free) {
        drop_regions(window_at(call->args), NULL, true);
        return window_at(call->args);
    }
    const Word *window = shim_call_arg(call, 'w');
    return window ? WORD(HANDLE(MPI_Win, *window)) : 0;
}

static void add_window(Call *call)
{
    const Word *made = shim_call_arg(call, 'W');
    Word window = window_at(made);
    extract_identify('w', window);
    if (call->id == CALL_MPI_Win_create || call->id == CALL_MPI_Win_create_c)
        add_region(window, call->args[0], call->args[1], false);
    else if (call->id != CALL_MPI_Win_create_dynamic)
        add_region(window, *(Word *)shim_pointer(made[-1]), call->args[0], true);
}

void extract_window_exchange(Call *call, Word window, bool heard_from_peer)
{
    if (format_call_info(call->id)->shape == SHAPE_WIN_CREATE)
        add_window(call);
    else if (call->id == CALL_MPI_Win_attach)
        add_region(window, call->args[1], call->args[2], false);
    if (extract.regions.count == 0)
        return;
    bool synchronises = window && !shim_call_arg(call, 't');
    for (const Region *region = extract.regions.all;
         region < extract.regions.all + extract.regions.count; region++)
        if (heard_from_peer || (synchronises && region->window == window))
            exchange_region(region);
    if (call->id == CALL_MPI_Win_free || call->id == CALL_MPI_Win_detach)
        drop_regions(window, call->id == CALL_MPI_Win_free ? NULL : shim_pointer(call->args[1]),
                     false);
}
