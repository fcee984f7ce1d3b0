#include "libreplay/extract/tape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "libbase/map.h"
#include "libshim/core/dispatch.h"

/* Most notes have been seen before, and are stored as a symbol: 1 for the first that was spelt out,
 * and so on, or 0 to spell out another. A full table starts again. */
enum { MAX_SYMBOLS = 16383, MAX_SPELLINGS = 4 << 20, MAX_NOTE = 1 << 28 };

/* A check takes two bytes. After the first few, they have to be earned by received data, so that
 * they stay a small part of the extract. */
enum { FREE_CHECKS = 512, BYTES_PER_CHECK = 128, MAX_UNCHECKED = 64 };

Tape extract_tape;

static Note note;
static bool is_open;

static Map symbols;
static size_t symbol_count;
static uint8_t *spellings;
static size_t spellings_capacity, ends[MAX_SYMBOLS + 2];

static uint64_t checks, unchecked, first_unchecked;

void extract_tape_capture(Spool *spool)
{
    extract_tape.spool = spool;
}

void extract_tape_serve(const RankFile *file)
{
    extract_tape.serving = note.reading = true;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        format_lane_open(&extract_tape.readers[lane], file, (Lane)lane);
}

void extract_fail_corrupt(void)
{
    base_fatal("%s is corrupt after call %" PRIu64, extract_tape.readers[0].file->path,
               shim_status->calls);
}

size_t extract_size(Note *from, size_t value, size_t limit)
{
    value = (size_t)extract_number(from, (int64_t)value);
    if (from->reading && (value > limit || from->in.failed))
        extract_fail_corrupt();
    return value;
}

void extract_text(Note *from, char *text, size_t size)
{
    size_t length = extract_size(from, from->reading ? 0 : strlen(text), size - 1);
    for (size_t i = 0; i < length; i++) {
        int64_t letter = extract_number(from, from->reading ? 0 : text[i]);
        if (from->reading)
            text[i] = (char)letter;
    }
    if (from->reading)
        text[length] = '\0';
}

void extract_move(Lane lane, void *data, size_t size)
{
    if (!extract_tape.serving) {
        if (!format_spool_put(extract_tape.spool, lane, data, size))
            extract_fail("cannot write its extract: %s", strerror(errno));
    } else if (!format_lane_get(&extract_tape.readers[lane], data, size)) {
        extract_fail_corrupt();
    }
}

uint64_t extract_move_number(Lane lane, uint64_t number)
{
    uint8_t bytes[VARINT_MAX];
    if (!extract_tape.serving)
        extract_move(lane, bytes, (size_t)(base_varint_put(bytes, number) - bytes));
    else if (!format_lane_get_number(&extract_tape.readers[lane], &number))
        extract_fail_corrupt();
    return number;
}

static size_t add_symbol(size_t size)
{
    if (symbol_count == MAX_SYMBOLS || ends[symbol_count] > MAX_SPELLINGS) {
        base_map_clear(&symbols);
        symbol_count = 0;
    }
    ends[symbol_count + 1] = ends[symbol_count] + size;
    return ++symbol_count;
}

static void read_note(void)
{
    size_t symbol = extract_move_number(LANE_SYMBOLS, 0);
    if (symbol == 0) {
        size_t size = extract_move_number(LANE_NOTES, 0);
        if (size > MAX_NOTE)
            extract_fail_corrupt();
        symbol = add_symbol(size);
        spellings = base_reserve(spellings, &spellings_capacity, ends[symbol] + 1, 1);
        extract_move(LANE_NOTES, spellings + ends[symbol - 1], size);
    }
    if (symbol > symbol_count)
        extract_fail_corrupt();
    note.data = spellings + ends[symbol - 1];
    note.size = ends[symbol] - ends[symbol - 1];
}

static void write_note(void)
{
    uint64_t hash = base_hash_bytes(note.data, note.size);
    uintptr_t known = (uintptr_t)base_map_get(&symbols, hash, note.size);
    if (!known) {
        size_t symbol = add_symbol(note.size);
        base_map_put(&symbols, hash, note.size)->number = symbol;
        extract_move_number(LANE_NOTES, note.size);
        extract_move(LANE_NOTES, note.data, note.size);
    }
    extract_move_number(LANE_SYMBOLS, known);
}

Note *extract_note_open(void)
{
    if (!extract_tape.serving) {
        note.size = 0;
        return &note;
    }
    if (!is_open) {
        if (!format_lane_fill(&extract_tape.readers[LANE_SYMBOLS], 1))
            return NULL;
        read_note();
        is_open = true;
    }
    note.in = (Bytes){note.data, note.data + note.size, false};
    return &note;
}

void extract_note_close(void)
{
    is_open = false;
    extract_tape.totals.notes++;
    if (!extract_tape.serving) {
        write_note();
        extract_tape.spool->totals = extract_tape.totals;
    } else if (note.in.failed || note.in.at != note.in.end) {
        extract_fail_corrupt();
    }
}

void extract_note_sent(uint32_t checksum)
{
    LaneTotals *totals = &extract_tape.totals;
    totals->digest = (uint32_t)base_hash(base_pair((int32_t)totals->digest, (int32_t)checksum), 1);
    if (unchecked++ == 0)
        first_unchecked = shim_status->calls;
    if (checks >= FREE_CHECKS + totals->received / BYTES_PER_CHECK && unchecked < MAX_UNCHECKED)
        return;
    uint16_t check = (uint16_t)totals->digest;
    extract_move(LANE_CHECKS, &check, sizeof check);
    if (check != (uint16_t)totals->digest && extract_tape.differs)
        extract_tape.differs();
    checks++;
    unchecked = first_unchecked = 0;
}

uint64_t extract_first_unchecked(void)
{
    return first_unchecked;
}
