/* Blocks for the bulk of an extract, which are packed about as fast as MPI delivers them.
 *
 * Deflating a message takes fifty times longer than receiving it. LZ4 is quick enough, but it finds
 * only repeats, and an array of numbers has few: what neighbours share is their leading bytes. So a
 * block may first be sorted into planes, with byte 0 of every 8-byte word, then byte 1, and so on.
 * A sample decides between the two, or that the block is stored as it is.
 *
 * Only this module needs LZ4. Checking a block does not, so a recording and libmpirr go without.
 */
#ifndef LIBFORMAT_BULK_H
#define LIBFORMAT_BULK_H

#include "libformat/block.h"

/* Memory that one block after another uses, while it is in the processor's cache. */
typedef struct BulkPacker BulkPacker;

/* For blocks of up to `size` bytes. The caller frees it. */
BulkPacker *format_bulk_packer(size_t size);

/* Like format_block_append. */
bool format_bulk_append(BulkPacker *packer, BlockFile *file, BlockType type, const uint8_t *data,
                        size_t size);

/* Like format_block_read, for a block of any packing. */
bool format_bulk_read(const BlockFile *file, const BlockHeader *header, uint8_t *data);

#endif
