/* Seeded series of events, and records made of them, for the unit tests and the fuzzer. */
#ifndef TESTS_UNIT_SAMPLE_H
#define TESTS_UNIT_SAMPLE_H

#include "libformat/writer.h"

/* A number below `limit`, or any number if that is 0. */
uint64_t sample_below(uint64_t *state, uint64_t limit);

typedef struct {
    Event event;
    uint64_t value;
    uint8_t blob[MODEL_MAX_BLOB];
} Sample;

/* The seed also decides how many different events there are, how regular their order is, and
 * how many carry values and blobs, so that each of a model's limits is the first for some seed. */
typedef struct {
    uint64_t state, seed, symbol;
    unsigned alphabet, surprise_percent, value_percent, max_blob;
} Sampler;

Sampler sample_open(uint64_t seed);
void sample_next(Sampler *sampler, Sample *sample);
void sample_append(Stream *stream, const Sample *sample);

/* A writer for one of 4 ranks. Ends the process on an error. */
Writer *sample_writer(const char *dir, int rank);
void sample_writer_free(Writer *writer);

#endif
