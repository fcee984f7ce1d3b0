/* The checksum of a record's `stdin` file, which is a plain copy of the job's standard input. */
#ifndef LIBFORMAT_INPUT_H
#define LIBFORMAT_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    long long size;
    uint32_t crc;
} InputSum;

void format_input_sum_add(InputSum *sum, const void *data, size_t size);
bool format_input_sum_add_file(InputSum *sum, const char *path);

#endif
