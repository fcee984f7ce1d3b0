/* Extracts: everything that MPI gave one rank, so that the rank can run again with no job.
 *
 * An extract is captured during a replay (../observe/), and served to a rank alone (../solo/). A
 * separate writer and reader for hundreds of calls would drift apart, so this folder runs on both
 * sides, and each statement works in both directions:
 *
 *     extract_int(note, flag);    capture: appends *flag to the note
 *                                 serving: sets *flag from the note
 *
 * A note is the short series of numbers that says what one call gave; payloads go beside it.
 */
#ifndef LIBREPLAY_EXTRACT_SERIALIZE_H
#define LIBREPLAY_EXTRACT_SERIALIZE_H

#include "libreplay/extract/state.h"

/* Each side defines this. The program does something that cannot be captured, or that the extract
 * does not have. The text is lines without their indentation. */
_Noreturn void extract_fail(const char *format, ...) PRINTF_LIKE(1);

/* For an extract whose checksums hold, but whose contents make no sense. */
_Noreturn void extract_fail_corrupt(void);

void extract_open_to_capture(Spool *spool);
void extract_open_to_serve(const RankFile *file);

/* Writes `value` and returns it, or reads one. */
static inline int64_t extract_number(Note *note, int64_t value)
{
    if (note->reading && LIKELY(note->in.at < note->in.end && *note->in.at < 0x80))
        return (int64_t)base_unzigzag(*note->in.at++);
    if (note->reading)
        return (int64_t)base_unzigzag(base_varint_get(&note->in));
    if (UNLIKELY(note->size + VARINT_MAX > note->capacity))
        note->data = base_reserve(note->data, &note->capacity, note->size + VARINT_MAX, 1);
    uint8_t *end = base_varint_put(note->data + note->size, base_zigzag((uint64_t)value));
    note->size = (size_t)(end - note->data);
    return value;
}

static inline void extract_int(Note *note, int *value)
{
    *value = (int)extract_number(note, note->reading ? 0 : *value);
}

/* The same for a number from 0 to `limit`. */
size_t extract_size(Note *note, size_t value, size_t limit);

/* Text of at most `size` bytes, with its NUL. */
void extract_text(Note *note, char *text, size_t size);

/* Moves bytes into a section, or out of it. */
void extract_move(Section section, void *data, size_t size);
uint64_t extract_move_number(Section section, uint64_t number);

/* The note of the next call to return, from its start. When serving, NULL if there are no more. */
Note *extract_note_open(void);
void extract_note_close(void);

/* Adds the checksum of what a call sent to the digest, which is checked now and then. */
void extract_note_sent(uint32_t checksum);

/* The number of the first call whose data has not been checked. */
uint64_t extract_first_unchecked(void);

#endif
