/* An extract: one file that holds all that a rank got from MPI, so that it can run alone. It has
 * sections, which are streams of bytes, each stored as blocks of a type of its own.
 *
 * A rank adds to its sections through a spool, which is a shared mapping. So however the rank ends,
 * the sealed blocks and the spool together hold all that it added, and it has nothing to flush.
 */
#ifndef LIBFORMAT_EXTRACT_H
#define LIBFORMAT_EXTRACT_H

#include "libformat/bulk.h"
#include "libformat/reader.h"
#include "libbase/varint.h"

#define EXTRACT_FILE_FORMAT "%s/rank-%d.solo"
#define SPOOL_FILE_FORMAT "%s/rank-%d.spool"
/* A capture that has to give up leaves its reason here, as the text of a symbolic link. */
#define REFUSAL_FILE_FORMAT "%s/refusal"

/* docs/format.md says what each holds. */
typedef enum {
    SECTION_SYMBOLS,
    SECTION_NOTES,
    SECTION_CHECKS,
    SECTION_DATA,
    SECTION_ANSWERS,
    SECTION_INPUT,
    SECTION_FILES,
    SECTION_COUNT
} Section;

_Static_assert(BLOCK_FIRST_SECTION + SECTION_COUNT - 1 == BLOCK_LAST_SECTION,
               "each section has a block type");

enum { SECTION_BLOCK = 256 << 10 };

typedef struct {
    uint64_t notes;    /* calls that returned */
    uint64_t received; /* bytes of data that they gave */
    uint32_t digest;   /* of the data that they sent */
} SectionTotals;

typedef struct {
    BlockFile file;     /* whoever maps the spool sets `fd` */
    BulkPacker *packer; /* and this */
    SectionTotals totals;
    bool started;      /* the rank has found the spool */
    int32_t buffering; /* of the rank's standard output, as setvbuf takes it */
    uint32_t sizes[SECTION_COUNT];
    uint8_t data[SECTION_COUNT][SECTION_BLOCK];
} Spool;

/* Maps the rank's spool in `dir` and opens its extract, or creates both. These return NULL or false
 * on an error, with errno set. */
Spool *format_spool_open(const char *dir, int rank, bool create);
bool format_spool_put(Spool *spool, Section section, const void *data, size_t size);
bool format_spool_seal(Spool *spool, Section section);
bool format_spool_close(Spool *spool);

typedef struct {
    const RankFile *file;
    Section section;
    BlockFile at;
    uint8_t *buffer;
    size_t capacity;
    Bytes left;
} SectionReader;

void format_section_open(SectionReader *reader, const RankFile *file, Section section);
void format_section_close(SectionReader *reader);

/* Unpacks blocks until `left` has at least `size` bytes. False if the section ends first. */
bool format_section_fill(SectionReader *reader, size_t size);

/* False if the section ends first. */
bool format_section_get(SectionReader *reader, void *data, size_t size);
bool format_section_get_number(SectionReader *reader, uint64_t *number);

#endif
