/* An extract's notes, as a rank that runs alone reads them. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/record.h"
#include "libreplay/extract/serialize.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_NOTES = 200, MOST_DATA = 40 };

typedef struct {
    int number;
    char text[12];
    size_t size;
    uint8_t data[MOST_DATA];
} Given;

static jmp_buf refused;

void extract_fail(const char *format, ...)
{
    base_fatal("%s", format);
}

static void refuse(void)
{
    longjmp(refused, 1);
}

static void forget(void)
{
    for (int section = 0; section < SECTION_COUNT && extract.serving; section++)
        format_section_close(&extract.readers[section]);
    free(extract.serving ? extract.symbols.spellings : extract.note.data);
    base_map_clear(&extract.symbols.by_hash);
    memset(&extract, 0, sizeof extract);
}

static void exchange(Note *note, Given *given)
{
    extract_int(note, &given->number);
    extract_text(note, given->text, sizeof given->text);
    given->size = extract_size(note, given->size, sizeof given->data);
    extract_move(SECTION_DATA, given->data, given->size);
    extract_note_sent((uint32_t)given->number);
    extract_note_close();
}

static void capture(Given *all, size_t count, bool is_garbled)
{
    static const RankStatus status;
    static const Section sections[] = {SECTION_SYMBOLS, SECTION_NOTES, SECTION_CHECKS,
                                       SECTION_DATA};
    Spool *spool = format_spool_open(".", 0, true);
    Meta meta = {0};
    format_meta_add(&meta, "extract", "1");
    format_meta_add_number(&meta, "rank", 0);
    format_meta_add_number(&meta, "size", 1);
    format_meta_append(&spool->file, &meta);
    format_meta_free(&meta);
    extract_open_to_capture(spool);
    for (size_t i = 0; i < count; i++)
        exchange(extract_note_open(), &all[i]);
    Section victim = FUZZ_PICK(sections);
    if (is_garbled && fuzz_below(4)) {
        fuzz_garble(spool->data[victim], spool->sizes[victim]);
    } else if (is_garbled) {
        base_varint_put(spool->data[victim], fuzz_number());
        spool->sizes[victim] = (uint32_t)fuzz_below(spool->sizes[victim] + 1);
    }
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        format_spool_seal(spool, sections[i]);
    format_block_append(&spool->file, BLOCK_STATUS,
                        &(Column){.data = &status, .size = sizeof status}, 1);
    format_spool_close(spool);
    forget();
}

/* Whether it is served just as it was captured. */
static bool serve(const Given *all, size_t count)
{
    if (setjmp(refused))
        return false;
    size_t served = 0;
    size_t same = 0;
    for (Note *note; (note = extract_note_open()); served++) {
        Given given;
        memset(&given, 0, sizeof given);
        exchange(note, &given);
        same += served < count && given.number == all[served].number &&
                strcmp(given.text, all[served].text) == 0 && given.size == all[served].size &&
                memcmp(given.data, all[served].data, given.size) == 0;
    }
    return served == count && same == count;
}

bool fuzz_notes(void)
{
    Given all[MOST_NOTES] = {0};
    size_t count = 1 + fuzz_below(MOST_NOTES);
    for (Given *it = all; it < all + count; it++) {
        it->number = (int)fuzz_number();
        memset(it->text, 'a', fuzz_below(2) * fuzz_below(sizeof it->text));
        it->size = fuzz_below(2) * fuzz_below(MOST_DATA + 1);
        fuzz_garble(it->data, it->size);
    }
    bool is_garbled = fuzz_below(8);
    capture(all, count, is_garbled);

    RankFile file;
    if (!format_extract_open(&file, "rank-0.solo"))
        base_fatal("a sealed extract was refused");
    extract_open_to_serve(&file);
    base_fatal_observer = refuse;
    bool is_whole = serve(all, count);
    base_fatal_observer = NULL;
    if (!is_whole && !is_garbled)
        base_fatal("sound notes were not served as they were captured");
    bool is_deep = extract.totals.notes > 0;
    forget();
    format_rank_close(&file);
    return is_deep;
}
