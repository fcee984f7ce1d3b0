#include "libreplay/search/copies.h"

#include <malloc.h>
#include <pthread.h>

#include "libreplay/search/names.h"
#include "libreplay/search/search.h"
#include "libshim/core/bind.h"
#include "libshim/core/modules.h"

static const Question *const question = &search.question;

/* The preload's code lies between these. The linker would export `etext`. */
SHARED const char own_start[] __asm__("__ehdr_start"), own_end[] __asm__("_DYNAMIC");

/* Also the watcher's, which must not touch a thread's variables. */
static bool is_from_mpirr(const Tap *tap)
{
    return (Word)tap->caller - (Word)own_start < (Word)own_end - (Word)own_start;
}

static bool is_programs(const Tap *tap)
{
    return !shim_thread.call && !shim_thread.is_mpis && shim_module_kind(tap->caller) != MODULE_MPI;
}

bool search_copies_count(const Tap *tap, size_t size, Moment *moment)
{
    if (!search_is_on() || search_thread.is_busy || !is_programs(tap))
        return false;
    *moment = (Moment){.kind = MOMENT_COPY,
                       .at = search_names_count(&shim_thread, SORT_COPY, (Word)tap->caller, size)};
    return true;
}

bool search_copies_is_awaited(const Moment *moment)
{
    return search_awaits(MOMENT_COPY) && search_names_equal(&moment->at, &question->moment.at);
}

/* __memcpy_chk is what the program knows as memcpy. */
static const char *name_of(const Tap *tap)
{
    if (strncmp(tap->function, "__", 2) == 0)
        return strstr(tap->function, "move") ? "memmove" : "memcpy";
    return tap->function + (strncmp(tap->function, "PMPI", 4) == 0);
}

/* Naming the source is slow, and of no use if the cell gets another value. */
void search_copies_note(const Tap *tap, Write write, Word source)
{
    write.kind = WRITE_COPY;
    if (memcmp(shim_pointer(search.address + write.skip), question->value + write.skip,
               write.size) == 0)
        write.source_cell = search_names_cell(source);
    search_note(write, name_of(tap));
}

static Word copy(const Tap *tap)
{
    Word to = tap->args[0];
    Word from = tap->args[1];
    Write write;
    Moment moment;
    if (is_from_mpirr(tap) || !search_copies_count(tap, tap->args[2], &moment))
        return search_tap_forward(tap);
    if (search_copies_is_awaited(&moment))
        search_arrive(name_of(tap), from + question->moment.offset, question->size);
    if (!search_overlap(to, tap->args[2], &write))
        return search_tap_forward(tap);
    search_thread.is_busy = true;
    Word result = search_tap_forward(tap);
    moment.offset = search.address + write.skip - to;
    search_copies_note(tap, (Write){.skip = write.skip, .size = write.size, .moment = moment},
                       from + moment.offset);
    search_thread.is_busy = false;
    return result;
}

/* libreplay.so stands before the taps for these, so it is the caller of each. */
static Word read_into(const Tap *tap, Word buffer, size_t unit)
{
    Moment moment;
    bool counts = search_copies_count(tap, unit * tap->args[2], &moment);
    Word result = search_tap_forward(tap);
    if (!counts || (long)result <= 0)
        return result;
    Write write = {.kind = WRITE_INPUT, .moment = moment};
    if (search_overlap(buffer, result * unit, &write)) {
        search_thread.is_busy = true;
        search_note(write, tap->function);
        search_thread.is_busy = false;
    }
    if (search_copies_is_awaited(&moment))
        search_arrive(tap->function, 0, 0);
    return result;
}

static void follow_allocation(const Tap *tap, Word block, Moment moment, Word old, size_t kept)
{
    const Cell *cell = &question->cell;
    if (!search_watches() || cell->kind != CELL_HEAP || search.address ||
        !search_names_equal(&moment.at, &cell->allocation))
        return;
    Write first = {.kind = WRITE_ALLOCATED, .size = question->size, .moment = moment};
    if (cell->offset + question->size <= kept) {
        first.kind = WRITE_COPY;
        first.moment.offset = cell->offset;
        first.source_cell = search_names_cell(old + cell->offset);
    }
    search_begin_watching(block + cell->offset, first, tap->function);
}

static Word allocate(const Tap *tap, size_t size, Word old, Word (*make)(const Tap *tap))
{
    if (is_from_mpirr(tap) || search_thread.is_busy)
        return make(tap);
    search_thread.is_busy = true;
    Occurrence name = search_names_count(
        &shim_thread, is_programs(tap) ? SORT_ALLOCATION : SORT_ALLOCATION_BY_MPI,
        (Word)tap->caller, size);
    Moment moment = {.kind = MOMENT_COPY, .at = name};
    if (search_copies_is_awaited(&moment))
        search_arrive(tap->function, old ? old + question->moment.offset : 0, question->size);
    size_t kept = old && search_is_on() ? malloc_usable_size(shim_pointer(old)) : 0;

    /* calloc's stores, and the allocator's own, may be to a block that the program has freed. */
    search_thread.is_busy = false;
    Word block = make(tap);
    search_thread.is_busy = true;
    if (block && search_is_on())
        follow_allocation(tap, block, moment, old, kept);
    if (block)
        search_names_add(block, size, name);
    search_thread.is_busy = false;
    return block;
}

static void close_taps(void)
{
    search.question.action = SEARCH_NOTHING;
    mpirr_taps = (Taps){.find_in_mpi = mpirr_taps.find_in_mpi};
}

void search_copies_open(void)
{
    if (!&mpirr_taps)
        return;
    pthread_atfork(NULL, NULL, close_taps);
    mpirr_taps.find_in_mpi = shim_bind_symbol;
    mpirr_taps.allocate = allocate;
    if (search_is_on()) {
        mpirr_taps.copy = copy;
        mpirr_taps.read = read_into;
    }
}
