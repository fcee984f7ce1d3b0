#include "libformat/intervals.h"

#include <string.h>

#include "libbase/scratch.h"
#include "libbase/support.h"
#include "libbase/varint.h"
#include "libformat/unroll.h"

/* A class has a number's highest bit that is set, and this many below it. */
enum { LEADING_BITS = 2, LEADING_CLASSES = 1 << LEADING_BITS };

/* A guess goes by the sizes of the last three numbers. */
enum { SIZE_BITS = 5, GUESSES = 1 << 3 * SIZE_BITS, SYMBOL_SPREAD = 721 };

/* An event without a value has a blob, so it too takes a byte. */
enum { MOST_EVENTS = MODEL_VALUE_BYTES };

typedef struct {
    uint16_t events[MOST_EVENTS];
    size_t count;
    uint8_t guesses[GUESSES];
    uint8_t shifts[MODEL_SYMBOLS]; /* the low bits that are 0 in all of a symbol's values */
} Coder;

/* Bits go into bytes from the lowest up. */
typedef struct {
    uint64_t bits;
    unsigned count;
} Carry;

enum { BITS_AT_ONCE = 32 };

static Coder *coder_open(const Model *model)
{
    Coder *coder = base_scratch_take(sizeof *coder);
    coder->count = format_model_unroll(model, coder->events, MOST_EVENTS);
    memset(coder->guesses, 0, sizeof coder->guesses);
    return coder;
}

HOT uint8_t *guess_for(Coder *coder, unsigned history, uint16_t symbol)
{
    return &coder->guesses[(history ^ (unsigned)symbol * SYMBOL_SPREAD) % GUESSES];
}

HOT unsigned add_to_history(unsigned history, uint8_t class)
{
    return history << SIZE_BITS ^ class >> LEADING_BITS;
}

HOT size_t blob_size(const Event *event)
{
    return event->flags & FLAG_BLOB ? (size_t)event->bytes : 0;
}

HOT uint64_t lowest(uint64_t number, unsigned count)
{
    return number & (((uint64_t)1 << count) - 1);
}

/* Stores a whole word, of which it keeps only the bytes that are full. */
HOT uint8_t *put_few_bits(uint8_t *out, Carry *carry, uint64_t number, unsigned count)
{
    uint64_t bits = carry->bits | lowest(number, count) << carry->count;
    memcpy(out, &bits, sizeof bits);
    count += carry->count;
    *carry = (Carry){bits >> count / 8 * 8, count % 8};
    return out + count / 8;
}

HOT uint8_t *put_bits(uint8_t *out, Carry *carry, uint64_t number, unsigned count)
{
    if (LIKELY(count <= BITS_AT_ONCE))
        return put_few_bits(out, carry, number, count);
    out = put_few_bits(out, carry, number, BITS_AT_ONCE);
    return put_few_bits(out, carry, number >> BITS_AT_ONCE, count - BITS_AT_ONCE);
}

HOT uint64_t get_few_bits(Bytes *in, Carry *carry, unsigned count)
{
    for (; carry->count < count; carry->count += 8)
        carry->bits |= (uint64_t)base_byte_get(in) << carry->count;
    uint64_t number = lowest(carry->bits, count);
    *carry = (Carry){carry->bits >> count, carry->count - count};
    return number;
}

HOT uint64_t get_bits(Bytes *in, Carry *carry, unsigned count)
{
    if (LIKELY(count <= BITS_AT_ONCE))
        return get_few_bits(in, carry, count);
    uint64_t low = get_few_bits(in, carry, BITS_AT_ONCE);
    return low | get_few_bits(in, carry, count - BITS_AT_ONCE) << BITS_AT_ONCE;
}

/* Parts the model's values into numbers, which go to `numbers` with 0 for an event that has none,
 * and blobs. Returns the end of the blobs, or NULL if the values are not those of the events. */
static uint8_t *part_values(const Model *model, Coder *coder, uint64_t *numbers, uint8_t *blobs)
{
    uint64_t *unions = base_scratch_take(model->symbol_count * sizeof *unions);
    memset(unions, 0, model->symbol_count * sizeof *unions);
    Bytes in = {model->values, model->values + model->value_bytes, false};
    for (size_t i = 0; i < coder->count && !in.failed; i++) {
        const Event *event = &model->symbols[coder->events[i]];
        numbers[i] = format_event_has_value(event) ? base_varint_get(&in) : 0;
        unions[coder->events[i]] |= numbers[i];
        size_t size = blob_size(event);
        if (LIKELY(size == 0))
            continue;
        in.failed |= size > (size_t)(in.end - in.at);
        if (!in.failed) {
            blobs = mempcpy(blobs, in.at, size);
            in.at += size;
        }
    }
    for (uint32_t i = 0; i < model->symbol_count; i++)
        coder->shifts[i] = unions[i] ? (uint8_t)__builtin_ctzll(unions[i]) : 0;
    base_scratch_return(unions);
    return in.failed || in.at < in.end ? NULL : blobs;
}

/* Returns the end of the low bits. */
static uint8_t *split_numbers(Coder *coder, const uint64_t *numbers, uint8_t *classes, uint8_t *out)
{
    Carry carry = {0};
    unsigned history = 0;
    for (size_t i = 0, count = coder->count; i < count; i++) {
        uint16_t symbol = coder->events[i];
        uint64_t number = numbers[i] >> coder->shifts[symbol];
        unsigned low = 63 - LEADING_BITS - (unsigned)__builtin_clzll(number | LEADING_CLASSES);
        uint8_t class = (uint8_t)((low << LEADING_BITS) + (number >> low));
        uint8_t *guess = guess_for(coder, history, symbol);
        classes[i] = (uint8_t)(class - *guess);
        *guess = class;
        history = add_to_history(history, class);
        out = put_bits(out, &carry, number, low);
    }
    return out + (carry.count > 0);
}

/* The blobs and the low bits take no more of the scratch than the values do, nor do the classes. */
bool format_intervals_encode(const Model *model, uint8_t *scratch,
                             Column columns[INTERVALS_COLUMNS])
{
    Coder *coder = coder_open(model);
    uint64_t *numbers = base_scratch_take(coder->count * sizeof *numbers);
    uint8_t *classes = part_values(model, coder, numbers, scratch + model->symbol_count);
    bool fits = classes && coder->count > 0;
    if (fits) {
        memcpy(scratch, coder->shifts, model->symbol_count);
        uint8_t *bits = classes + coder->count;
        uint8_t *end = split_numbers(coder, numbers, classes, bits);
        columns[0] = (Column){scratch, (size_t)(classes - scratch), COLUMN_ANY};
        columns[1] = (Column){classes, coder->count, COLUMN_SKEWED};
        columns[2] = (Column){bits, (size_t)(end - bits), COLUMN_RANDOM};
        fits = end - scratch <= MODEL_VALUE_BYTES;
    }
    base_scratch_return(numbers);
    base_scratch_return(coder);
    return fits;
}

/* `out` has room for a model's values and one varint more. Returns their end, or NULL. */
static uint8_t *join_values(const Model *model, Coder *coder, uint8_t *out)
{
    size_t head = model->symbol_count;
    for (size_t i = 0; i < coder->count; i++)
        head += blob_size(&model->symbols[coder->events[i]]);
    if (coder->count == 0 || head + coder->count > model->value_bytes)
        return NULL;
    const uint8_t *shifts = model->values;
    const uint8_t *blobs = shifts + model->symbol_count;
    const uint8_t *classes = model->values + head;
    Bytes in = {classes + coder->count, model->values + model->value_bytes, false};
    const uint8_t *limit = out + MODEL_VALUE_BYTES;
    Carry carry = {0};
    unsigned history = 0;
    for (size_t i = 0; i < coder->count; i++) {
        uint16_t symbol = coder->events[i];
        uint8_t *guess = guess_for(coder, history, symbol);
        uint8_t class = *guess += classes[i];
        history = add_to_history(history, class);
        unsigned low = class < LEADING_CLASSES ? 0 : (class >> LEADING_BITS) - 1U;
        uint64_t number = (uint64_t)(class - (low << LEADING_BITS)) << low;
        number |= get_bits(&in, &carry, low);
        const Event *event = &model->symbols[symbol];
        if (format_event_has_value(event))
            out = base_varint_put(out, number << shifts[symbol] % 64);
        size_t size = blob_size(event);
        if ((ptrdiff_t)size > limit - out)
            return NULL;
        if (UNLIKELY(size))
            out = mempcpy(out, blobs, size);
        blobs += size;
    }
    return in.failed || in.at < in.end ? NULL : out;
}

bool format_intervals_decode(Model *model)
{
    Coder *coder = coder_open(model);
    uint8_t *values = base_scratch_take(MODEL_VALUE_BYTES + VARINT_MAX);
    uint8_t *end = join_values(model, coder, values);
    if (end) {
        model->value_bytes = (uint32_t)(end - values);
        memcpy(model->values, values, model->value_bytes);
    }
    base_scratch_return(values);
    base_scratch_return(coder);
    return end;
}
