/* Unsigned LEB128 numbers, and the zigzag form of signed ones. */
#ifndef LIBBASE_VARINT_H
#define LIBBASE_VARINT_H

#include <stdbool.h>
#include <stdint.h>

enum { VARINT_MAX = 10 };

typedef struct {
    const uint8_t *at, *end;
    bool failed; /* set by a read past the end, which gives 0 */
} Bytes;

static inline uint8_t *base_varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t base_byte_get(Bytes *in)
{
    if (in->at < in->end)
        return *in->at++;
    in->failed = true;
    return 0;
}

static inline uint64_t base_varint_get(Bytes *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = base_byte_get(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

static inline uint64_t base_zigzag(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t base_unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

#endif
