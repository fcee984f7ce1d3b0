/* What a block of a stream holds: the model's columns (codec.h), in the form that suits its events.
 *
 * Irregular calls are first refined (refine.h). Readings of the cycle counter have their values
 * split (intervals.h).
 */
#ifndef LIBFORMAT_SEALED_H
#define LIBFORMAT_SEALED_H

#include "libformat/codec.h"
#include "libformat/intervals.h"

enum { SEALED_COLUMNS = 1 + CODEC_COLUMNS - 1 + INTERVALS_COLUMNS };

/* Only the pages that are used cost anything. */
typedef struct {
    uint8_t codec[BLOCK_MAX_SIZE];
    union {
        Model refined;
        uint8_t intervals[INTERVALS_SCRATCH];
    };
} SealedScratch;

/* Returns the number of columns, which point into the scratch and the model. */
size_t format_sealed_encode(BlockType stream, const Model *model, SealedScratch *scratch,
                            Column columns[SEALED_COLUMNS]);

/* Takes the columns joined. False if they are not a model. */
bool format_sealed_decode(const uint8_t *data, size_t size, Model *model);

#endif
