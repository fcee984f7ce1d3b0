#include "tools/hunt/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"

enum { MOST_HANDOVERS = 1 << 16, MOST_NOTES = 1 << 16 };

/* A hold lasts half as long again as its handover took, and this many nanoseconds more. */
static const uint64_t MARGIN = 60000000;

ThreadNotes hunt_notes_read(const char *dir, int ranks)
{
    ThreadNotes notes = {0};
    size_t capacity = 0;
    for (int rank = 0; rank < ranks; rank++) {
        char *path = base_format(NOTES_FILE_FORMAT, dir, rank);
        FILE *file = fopen(path, "rbe");
        for (ThreadNote note; file && fread(&note, sizeof note, 1, file) == 1;) {
            if (note.kind == NOTE_HANDOVER && notes.count >= MOST_NOTES)
                continue;
            format_module_sanitize(&note.place.module);
            format_module_sanitize(&note.other_place.module);
            notes.items = base_reserve(notes.items, &capacity, notes.count + 1, sizeof note);
            notes.items[notes.count++] = note;
        }
        if (file)
            fclose(file);
        free(path);
    }
    return notes;
}

bool hunt_holds_write(const Hold *holds, size_t count, const char *dir)
{
    char *path = base_format(HOLDS_FILE_FORMAT, dir);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && base_write_all(fd, holds, count * sizeof *holds);
    if (fd >= 0)
        is_written &= close(fd) == 0;
    if (!is_written)
        base_remark("cannot write %s: %s", path, strerror(errno));
    free(path);
    return is_written;
}

void hunt_handovers_learn(Handovers *handovers, const ThreadNotes *notes, bool is_serial)
{
    for (size_t i = 0; i < notes->count && handovers->count < MOST_HANDOVERS; i++) {
        const ThreadNote *note = &notes->items[i];
        const Hold *hold = &note->hold;
        uint64_t place = base_hash(note->place.address, hold->kind);
        uint64_t who = base_hash(base_hash(hold->thread, hold->visit), (uint64_t)hold->rank);
        if (note->kind != NOTE_HANDOVER)
            continue;
        MapEntry *known = base_map_put(&handovers->known, place, who);
        if (known->number) {
            uint64_t *longest = &handovers->items[known->number - 1].hold.nanoseconds;
            *longest = MAX(*longest, hold->nanoseconds);
            continue;
        }
        known->number = handovers->count + 1;
        handovers->items = base_reserve(handovers->items, &handovers->capacity,
                                        handovers->count + 1, sizeof(Handover));
        handovers->items[handovers->count++] =
            (Handover){*hold, base_hash(place, note->other_place.address), is_serial, false};
    }
}

/* Lower is sooner. Plain stores are many, and threads mostly take turns at them in good order. */
static uint64_t rank_of(const Handovers *handovers, const Handover *handover)
{
    return 2 * (uintptr_t)base_map_get(&handovers->tries, handover->places, 0) +
           (handover->hold.kind == HOLD_STORE);
}

bool hunt_handovers_next(Handovers *handovers, double longest, Hold *hold, bool *is_serial)
{
    Handover *best = NULL;
    uint64_t best_rank = UINT64_MAX;
    for (size_t i = 0; i < handovers->count; i++) {
        Handover *it = &handovers->items[i];
        uint64_t rank = it->is_tried ? UINT64_MAX : rank_of(handovers, it);
        if (rank < best_rank ||
            (best && rank == best_rank && it->hold.nanoseconds > best->hold.nanoseconds)) {
            best = it;
            best_rank = rank;
        }
    }
    if (!best)
        return false;
    best->is_tried = true;
    base_map_put(&handovers->tries, best->places, 0)->number++;
    *hold = best->hold;
    hold->nanoseconds =
        (uint64_t)MIN(1.5 * (double)hold->nanoseconds + (double)MARGIN, longest * 1e9);
    *is_serial = best->is_serial;
    return true;
}

void hunt_handovers_renew(Handovers *handovers)
{
    for (size_t i = 0; i < handovers->count; i++)
        if (!handovers->items[i].is_tried)
            return;
    for (size_t i = 0; i < handovers->count; i++)
        handovers->items[i].is_tried = false;
}

void hunt_handovers_free(Handovers *handovers)
{
    free(handovers->items);
    base_map_clear(&handovers->known);
    base_map_clear(&handovers->tries);
}
