#include "libreplay/extract/serialize.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "libbase/map.h"
#include "libshim/core/state.h"

/* Most notes have been seen before, and are stored as a symbol: 1 for the first that was spelt out,
 * and so on, or 0 to spell out another. A full table starts again. */
enum { MAX_SPELLINGS = 4 << 20, MAX_NOTE = 1 << 28 };

/* A check takes two bytes. After the first few, they have to be earned by received data, so that
 * they stay a small part of the extract. */
enum { FREE_CHECKS = 512, BYTES_PER_CHECK = 128, MAX_UNCHECKED = 64 };

void extract_open_to_capture(Spool *spool)
{
    extract.spool = spool;
}

void extract_open_to_serve(const RankFile *file)
{
    extract.serving = extract.note.reading = true;
    for (int section = 0; section < SECTION_COUNT; section++)
        format_section_open(&extract.readers[section], file, (Section)section);
}

void extract_fail_corrupt(void)
{
    base_fatal("%s is corrupt after call %" PRIu64, extract.readers[0].file->path,
               shim.status->calls);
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

void extract_move(Section section, void *data, size_t size)
{
    if (!extract.serving) {
        if (!format_spool_put(extract.spool, section, data, size))
            extract_fail("cannot write its extract: %s", strerror(errno));
    } else if (!format_section_get(&extract.readers[section], data, size)) {
        extract_fail_corrupt();
    }
}

uint64_t extract_move_number(Section section, uint64_t number)
{
    uint8_t bytes[VARINT_MAX];
    if (!extract.serving)
        extract_move(section, bytes, (size_t)(base_varint_put(bytes, number) - bytes));
    else if (!format_section_get_number(&extract.readers[section], &number))
        extract_fail_corrupt();
    return number;
}

static size_t add_symbol(size_t size)
{
    if (extract.symbols.count == MAX_SYMBOLS ||
        extract.symbols.ends[extract.symbols.count] > MAX_SPELLINGS) {
        base_map_clear(&extract.symbols.by_hash);
        extract.symbols.count = 0;
    }
    extract.symbols.ends[extract.symbols.count + 1] =
        extract.symbols.ends[extract.symbols.count] + size;
    return ++extract.symbols.count;
}

static void read_note(void)
{
    size_t symbol = extract_move_number(SECTION_SYMBOLS, 0);
    if (symbol == 0) {
        size_t size = extract_move_number(SECTION_NOTES, 0);
        if (size > MAX_NOTE || !format_section_fill(&extract.readers[SECTION_NOTES], size))
            extract_fail_corrupt();
        symbol = add_symbol(size);
        extract.symbols.spellings =
            base_reserve(extract.symbols.spellings, &extract.symbols.capacity,
                         extract.symbols.ends[symbol] + 1, 1);
        extract_move(SECTION_NOTES, extract.symbols.spellings + extract.symbols.ends[symbol - 1],
                     size);
    }
    if (symbol > extract.symbols.count)
        extract_fail_corrupt();
    extract.note.data = extract.symbols.spellings + extract.symbols.ends[symbol - 1];
    extract.note.size = extract.symbols.ends[symbol] - extract.symbols.ends[symbol - 1];
}

static void write_note(void)
{
    uint64_t hash = base_hash_bytes(extract.note.data, extract.note.size);
    uintptr_t known = (uintptr_t)base_map_get(&extract.symbols.by_hash, hash, extract.note.size);
    if (!known) {
        size_t symbol = add_symbol(extract.note.size);
        base_map_put(&extract.symbols.by_hash, hash, extract.note.size)->number = symbol;
        extract_move_number(SECTION_NOTES, extract.note.size);
        extract_move(SECTION_NOTES, extract.note.data, extract.note.size);
    }
    extract_move_number(SECTION_SYMBOLS, known);
}

Note *extract_note_open(void)
{
    if (!extract.serving) {
        extract.note.size = 0;
        return &extract.note;
    }
    if (!extract.note_is_open) {
        if (!format_section_fill(&extract.readers[SECTION_SYMBOLS], 1))
            return NULL;
        read_note();
        extract.note_is_open = true;
    }
    extract.note.in = (Bytes){extract.note.data, extract.note.data + extract.note.size, false};
    return &extract.note;
}

void extract_note_close(void)
{
    extract.note_is_open = false;
    extract.totals.notes++;
    if (!extract.serving) {
        write_note();
        extract.spool->totals = extract.totals;
    } else if (extract.note.in.failed || extract.note.in.at != extract.note.in.end) {
        extract_fail_corrupt();
    }
}

void extract_note_sent(uint32_t checksum)
{
    SectionTotals *totals = &extract.totals;
    totals->digest = (uint32_t)base_hash(base_pair((int32_t)totals->digest, (int32_t)checksum), 1);
    if (extract.unchecked++ == 0)
        extract.first_unchecked = shim.status->calls;
    if (extract.checks >= FREE_CHECKS + totals->received / BYTES_PER_CHECK &&
        extract.unchecked < MAX_UNCHECKED)
        return;
    uint16_t check = (uint16_t)totals->digest;
    extract_move(SECTION_CHECKS, &check, sizeof check);
    if (check != (uint16_t)totals->digest && extract.differs)
        extract.differs();
    extract.checks++;
    extract.unchecked = extract.first_unchecked = 0;
}

uint64_t extract_first_unchecked(void)
{
    return extract.first_unchecked;
}
