#include "tests/unit/sample.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

uint64_t sample_below(uint64_t *state, uint64_t limit)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    mixed ^= mixed >> 31;
    return limit ? mixed % limit : mixed;
}

Sampler sample_open(uint64_t seed)
{
    static const unsigned alphabets[] = {1, 2, 5, 40, 700, 100000};
    static const unsigned surprises[] = {0, 1, 30, 100};
    static const unsigned values[] = {0, 0, 10, 100};
    static const unsigned blobs[] = {0, 9, 300, MODEL_MAX_BLOB};
    Sampler sampler = {.state = seed, .seed = seed};
    sampler.alphabet = alphabets[sample_below(&sampler.state, COUNT_OF(alphabets))];
    sampler.surprise_percent = surprises[sample_below(&sampler.state, COUNT_OF(surprises))];
    sampler.value_percent = values[sample_below(&sampler.state, COUNT_OF(values))];
    sampler.max_blob = blobs[sample_below(&sampler.state, COUNT_OF(blobs))];
    return sampler;
}

static uint64_t any_number(uint64_t *state)
{
    static const uint64_t edges[] = {0,          127,       128,        INT32_MAX, 1U << 31,
                                     UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX};
    uint64_t bits = sample_below(state, 0);
    return bits % 4 ? bits >> sample_below(state, 64) : edges[sample_below(state, COUNT_OF(edges))];
}

static Event event_of(const Sampler *sampler)
{
    uint64_t state = sampler->seed << 32 ^ sampler->symbol;
    Event event = {.kind = (uint8_t)(1 + sample_below(&state, EVENT_KINDS - 1))};
    event.flags = (uint8_t)sample_below(&state, FLAG_POLLED);
    event.call = (uint16_t)any_number(&state);
    event.comm = (uint32_t)any_number(&state);
    event.peer = (int32_t)any_number(&state);
    event.tag = (int32_t)any_number(&state);
    event.index = (int32_t)any_number(&state);
    event.seq = (int32_t)any_number(&state);
    event.bytes = (int64_t)any_number(&state);
    if (sample_below(&state, 100) < sampler->value_percent)
        event.flags |= (uint8_t)(FLAG_POLLED * (1 + sample_below(&state, 7)));
    if (event.flags & FLAG_BLOB)
        event.bytes = sample_below(&state, 50) ? (int64_t)sample_below(&state, 10)
                                               : (int64_t)sampler->max_blob;
    return event;
}

void sample_next(Sampler *sampler, Sample *sample)
{
    if (sample_below(&sampler->state, 100) < sampler->surprise_percent)
        sampler->symbol = sample_below(&sampler->state, sampler->alphabet);
    else
        sampler->symbol = (sampler->symbol + 1) % sampler->alphabet;
    sample->event = event_of(sampler);
    sample->value = any_number(&sampler->state);
    for (int64_t i = 0; sample->event.flags & FLAG_BLOB && i < sample->event.bytes; i++)
        sample->blob[i] = (uint8_t)sample_below(&sampler->state, 0);
}

void sample_append(Stream *stream, const Sample *sample)
{
    if (sample->event.flags & (FLAG_POLLED | FLAG_VALUE | FLAG_BLOB))
        format_stream_append_with(stream, sample->event, sample->value, sample->blob);
    else
        format_stream_append(stream, sample->event);
}

Writer *sample_writer(const char *dir, int rank)
{
    Writer *writer = base_alloc(1, sizeof *writer);
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", rank);
    format_meta_add_number(&meta, "size", 4);
    if (!format_writer_open(writer, dir, dir, rank, &meta))
        base_fatal("cannot create rank %d in %s: %s", rank, dir, strerror(errno));
    format_meta_free(&meta);
    return writer;
}

void sample_writer_free(Writer *writer)
{
    munmap(writer->tail, sizeof *writer->tail);
    free(writer->path);
    free(writer->tail_path);
    free(writer->end_path);
    if (writer->scratch)
        munmap(writer->scratch, WRITER_SCRATCH_SIZE);
    free(writer);
}
