#include "libformat/origins.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"
#include "libbase/table.h"

typedef struct {
    JournalEntry *items; /* the latest first */
    size_t count;
} Moves;

static int compare_moves(const void *one, const void *other)
{
    const JournalEntry *a = one;
    const JournalEntry *b = other;
    return (a->head.time < b->head.time) - (a->head.time > b->head.time);
}

static Moves find_moves(const Inventory *inventory)
{
    Moves moves = {0};
    size_t capacity = 0;
    for (size_t i = 0; i < inventory->entry_count; i++) {
        const JournalEntry *entry = &inventory->entries[i];
        if (entry->head.use != FILE_MOVED || !entry->extra_size ||
            !format_path_is_canonical(entry->extra) || !entry->extra[1] || !entry->path[1])
            continue;
        moves.items = base_reserve(moves.items, &capacity, moves.count + 1, sizeof *entry);
        moves.items[moves.count++] = *entry;
    }
    if (moves.count)
        qsort(moves.items, moves.count, sizeof *moves.items, compare_moves);
    return moves;
}

static Origin trace(const Moves *moves, const PathHistory *history, const JournalEntry *entry)
{
    Origin origin = {base_format("%s", history->path), history, entry, false};
    for (size_t i = 0; i < moves->count && !origin.is_guess; i++) {
        const JournalEntry *move = &moves->items[i];
        if (move->head.time > entry->head.time)
            continue;
        const char *rest = base_path_below(origin.path, move->path);
        if (rest && *rest) {
            char *before = base_format("%s%s", move->extra, rest);
            free(origin.path);
            origin.path = before;
        } else {
            rest = base_path_below(origin.path, move->extra);
            origin.is_guess = rest && *rest;
        }
    }
    return origin;
}

/* The earlier sight counts, unless the later is of the same version and has its contents. */
static bool is_better(const Origin *one, const Origin *other)
{
    if (one->is_guess != other->is_guess)
        return other->is_guess;
    const FileState *a = &one->initial->head.state;
    const FileState *b = &other->initial->head.state;
    bool has_copy = format_path_kept(one->history, a);
    if (a->size == b->size && a->mtime == b->mtime &&
        has_copy != (format_path_kept(other->history, b) != NULL))
        return has_copy;
    return one->initial->head.time < other->initial->head.time;
}

/* Takes over the origin's path. */
static void offer(Origins *origins, Origin origin)
{
    MapEntry *place = base_map_put(&origins->places, base_key_of_text(0, origin.path), 0);
    if (!place->number) {
        origins->items =
            base_reserve(origins->items, &origins->capacity, origins->count + 1, sizeof origin);
        origins->items[origins->count++] = origin;
        place->number = origins->count;
    } else if (is_better(&origin, &origins->items[place->number - 1])) {
        free(origins->items[place->number - 1].path);
        origins->items[place->number - 1] = origin;
    } else {
        free(origin.path);
    }
}

/* A path's first entry may be of an older folder of the same name, so later reads count too. */
static void offer_history(Origins *origins, const Moves *moves, const PathHistory *history)
{
    const JournalEntry *initial = format_path_initial(history);
    if (!initial)
        return;
    offer(origins, trace(moves, history, initial));
    for (size_t i = 0; i < history->count && moves->count; i++) {
        if (history->entries[i].head.use != FILE_READ)
            continue;
        Origin origin = trace(moves, history, &history->entries[i]);
        if (origin.is_guess || strcmp(origin.path, history->path) == 0)
            free(origin.path);
        else
            offer(origins, origin);
    }
}

/* Whatever was guessed of them, the folders that lead to a file were there. */
static void withdraw_guesses(Origins *origins, const char *path)
{
    char folder[PATH_MAX];
    if (!base_path_join(folder, path, "", ""))
        return;
    for (base_path_pop(folder); folder[0] && folder[1]; base_path_pop(folder)) {
        const Origin *origin = format_origins_find(origins, folder);
        if (origin && origin->is_guess)
            origins->items[origin - origins->items].initial = NULL;
    }
}

void format_origins_trace(Origins *origins, const Inventory *inventory)
{
    *origins = (Origins){0};
    Moves moves = find_moves(inventory);
    for (size_t i = 0; i < inventory->path_count; i++)
        offer_history(origins, &moves, &inventory->paths[i]);
    for (size_t i = 0; i < origins->count && moves.count; i++)
        if (!origins->items[i].is_guess && origins->items[i].initial->head.state.mode)
            withdraw_guesses(origins, origins->items[i].path);
    free(moves.items);
}

void format_origins_free(Origins *origins)
{
    for (size_t i = 0; i < origins->count; i++)
        free(origins->items[i].path);
    free(origins->items);
    base_map_clear(&origins->places);
    *origins = (Origins){0};
}

const Origin *format_origins_find(const Origins *origins, const char *path)
{
    size_t place = (uintptr_t)base_map_get(&origins->places, base_key_of_text(0, path), 0);
    return place ? &origins->items[place - 1] : NULL;
}
