/* What a rank wrote, as its record holds it among the answers (libshim/os/answer.h).
 *
 * Each topic is a series, with a key for each number from 0 on. OUTPUT_TEXT has the start of the
 * standard output in pieces, logged as they are written. OUTPUT_SUMS has an OutputSum and a name
 * for each destination, the standard output first, and OUTPUT_END their count; only a rank that
 * exits logs those two.
 */
#ifndef LIBFORMAT_OUTPUT_H
#define LIBFORMAT_OUTPUT_H

#include "libbase/table.h"

#define OUTPUT_TEXT "output text"
#define OUTPUT_SUMS "output sums"
#define OUTPUT_END "output end"

enum { OUTPUT_TEXT_LIMIT = 1 << 20 };

enum {
    OUTPUT_IS_MPI_IO = 1 << 0,
    OUTPUT_IS_TEMPORARY = 1 << 1, /* opened as mkstemp does, so its name may be random */
    OUTPUT_HAS_UNSEEN = 1 << 2,   /* the kernel copied to it, or it may have been mapped */
    OUTPUT_IS_SPOILT = 1 << 3,    /* the digest lacks a write, by chance */
};

typedef struct {
    uint64_t size, digest, flags;
} OutputSum;

static inline uint64_t format_output_key(const char *topic, uint64_t number)
{
    return base_key(base_key_of_text(0, topic), &number, sizeof number);
}

#endif
