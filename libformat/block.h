/* The container that every file of a record uses: a series of checksummed blocks. */
#ifndef LIBFORMAT_BLOCK_H
#define LIBFORMAT_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "libformat/damage.h"

enum { FORMAT_VERSION = 2 };

/* No block is larger than this, stored or inflated, so no length in a file can ask for more. */
enum { BLOCK_MAX_SIZE = 1 << 20 };

/* The types below STREAM_COUNT are streams of events. */
typedef enum {
    STREAM_CALLS,
    STREAM_CLOCKS,
    STREAM_ANSWERS, /* from format 2 on */
    STREAM_COUNT,
    BLOCK_META = 16,
    BLOCK_STATUS,             /* the last block of a rank file */
    BLOCK_THREADS,            /* pieces of threads' streams: see lane.h */
    BLOCK_THREAD_TABLE,       /* entries of the thread table, just before the status */
    BLOCK_FIRST_SECTION = 48, /* only in extracts: see extract.h */
    BLOCK_LAST_SECTION = 54,
} BlockType;

/* How a block's bytes are stored. Only the sections of an extract have any but zlib: see bulk.h. */
typedef enum { PACKING_ZLIB, PACKING_NONE, PACKING_LZ4, PACKING_PLANES, PACKING_COUNT } Packing;

/* The same in every format version, so that a newer record is not mistaken for a damaged one. */
typedef struct {
    char magic[4];
    uint16_t version;
    uint8_t type;
    uint8_t packing;
    uint32_t file_id;  /* the same in all of a file's blocks, and in its tail */
    uint32_t position; /* the number of blocks before it in the file */
    uint32_t size;
    uint32_t stored_size;
    uint32_t stored_sum;
    uint32_t header_crc; /* of the fields above */
} BlockHeader;

typedef enum {
    COLUMN_ANY,
    COLUMN_SKEWED, /* some bytes are common, but it is not worth searching for repeats */
    COLUMN_RANDOM, /* no byte is more common than another */
} ColumnKind;

/* A stretch of like bytes, which gets its own Huffman code. */
typedef struct {
    const void *data;
    size_t size;
    ColumnKind kind;
} Column;

typedef struct {
    int fd;
    uint32_t file_id;
    uint32_t position;
    uint32_t version; /* of its format; 0 in a new file, which gets the latest */
    off_t offset;
} BlockFile;

/* Writes the columns as one block at the file's offset. False on an error, with errno set. */
bool format_block_append(BlockFile *file, BlockType type, const Column *columns, size_t count);

/* The same without allocating, for a zlib stream that follows room for a header. */
bool format_block_append_deflated(BlockFile *file, BlockType type, BlockHeader *header, size_t size,
                                  size_t stored_size);

/* The same for `size` bytes that are packed already, in another way. */
bool format_block_append_packed(BlockFile *file, BlockType type, Packing packing, size_t size,
                                const void *stored, size_t stored_size);

/* The same for the block that format_block_next just passed in `from`, as it is. */
bool format_block_copy(const BlockFile *from, const BlockHeader *header, BlockFile *to);

/* Reads and checks the next header, and moves past its block. The first sets file_id. */
bool format_block_next(BlockFile *file, BlockHeader *header);

/* Checks the block that format_block_next just passed, and inflates it unless `data` is NULL. */
bool format_block_read(const BlockFile *file, const BlockHeader *header, void *data);

/* Checks that block, and gives its bytes as they are stored. */
bool format_block_read_stored(const BlockFile *file, const BlockHeader *header, void *stored);

/* Whether the process may make a file this long. Passing its limit would kill it with SIGXFSZ. */
bool format_file_may_grow_to(off_t size);

#endif
