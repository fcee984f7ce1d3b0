/* The values of a block of clocks that has readings of the cycle counter.
 *
 * Such a value is the interval since the reading before. Its size tells which part of the program
 * ran, and so repeats with the program's loops; its low bits are noise. A varint mixes the two, and
 * deflating it finds neither. Here each value is split into a class, which is its size and its
 * leading bits, and the bits below those. A class is stored as its difference from the one that
 * last came after like classes, and the low bits as they are. docs/format.md has the details.
 */
#ifndef LIBFORMAT_INTERVALS_H
#define LIBFORMAT_INTERVALS_H

#include "libformat/block.h"
#include "libformat/model.h"

enum { INTERVALS_COLUMNS = 3, INTERVALS_SCRATCH = 3 * MODEL_VALUE_BYTES };

/* Such a block begins with this byte, which is no count of symbols. */
enum { INTERVALS_MARK = 0 };

/* The columns take the place of the model's values, and point into `scratch`. False if the values
 * must stay as they are: they would not fit a model, or are not just those of its events. */
bool format_intervals_encode(const Model *model, uint8_t *scratch,
                             Column columns[INTERVALS_COLUMNS]);

/* For a valid model whose values are those columns, joined: puts the real ones in their place.
 * False if they make no sense. */
bool format_intervals_decode(Model *model);

#endif
