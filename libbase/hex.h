/* Bytes as text, such as a build id. */
#ifndef LIBBASE_HEX_H
#define LIBBASE_HEX_H

#include <stdint.h>
#include <stdio.h>

/* Two lower-case digits for each byte that fits into `room`, and then a null. */
static inline void base_hex_write(char *text, size_t room, const void *data, size_t size)
{
    *text = '\0';
    for (size_t i = 0; i < size && 2 * i + 2 < room; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)data)[i]);
}

#endif
