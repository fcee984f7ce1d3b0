/* The columns are: the symbols, field by field; each context's alphabet; a token per run; the
 * values. docs/format.md specifies them.
 *
 * Runs are grouped by context, so that what follows each symbol lies together. A token names a
 * run's symbol by its place in the context's alphabet, most frequent first, which lets contexts
 * share one Huffman code.
 */
#include "libformat/codec.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/scratch.h"
#include "libbase/varint.h"

enum { FIELDS = 6, NIBBLE_MAX = 15, NO_PLACE = MODEL_SYMBOLS };

static uint64_t field_get(const Event *event, int field)
{
    const int64_t fields[FIELDS] = {event->comm,  event->peer, event->tag,
                                    event->index, event->seq,  event->bytes};
    return (uint64_t)fields[field];
}

static void field_set(Event *event, int field, uint64_t value)
{
    int32_t *narrow[] = {(int32_t *)&event->comm, &event->peer, &event->tag, &event->index,
                         &event->seq};
    if (field == FIELDS - 1)
        event->bytes = (int64_t)value;
    else
        *narrow[field] = (int32_t)value;
}

/* A field is stored as its difference from that of the last symbol of the same kind. */
static uint8_t *encode_symbols(const Model *model, uint8_t *out)
{
    out = base_varint_put(out, model->symbol_count);
    for (uint32_t i = 1; i < model->symbol_count; i++) {
        *out++ = model->symbols[i].kind;
        *out++ = model->symbols[i].flags;
        out = base_varint_put(out, model->symbols[i].call);
    }
    for (int field = 0; field < FIELDS; field++) {
        uint64_t last[UINT8_MAX + 1] = {0};
        for (uint32_t i = 1; i < model->symbol_count; i++) {
            const Event *event = &model->symbols[i];
            out = base_varint_put(out, base_zigzag(field_get(event, field) - last[event->kind]));
            last[event->kind] = field_get(event, field);
        }
    }
    return out;
}

static bool decode_symbols(Bytes *in, Model *model)
{
    uint64_t count = base_varint_get(in);
    if (count < 1 || count > MODEL_SYMBOLS)
        return false;
    model->symbol_count = (uint32_t)count;
    model->symbols[0] = (Event){0};
    for (uint32_t i = 1; i < count; i++) {
        model->symbols[i].kind = base_byte_get(in);
        model->symbols[i].flags = base_byte_get(in);
        model->symbols[i].call = (uint16_t)base_varint_get(in);
    }
    for (int field = 0; field < FIELDS; field++) {
        uint64_t last[UINT8_MAX + 1] = {0};
        for (uint32_t i = 1; i < count; i++) {
            Event *event = &model->symbols[i];
            last[event->kind] += base_unzigzag(base_varint_get(in));
            field_set(event, field, last[event->kind]);
        }
    }
    return true;
}

typedef struct {
    uint16_t symbol, uses;
} Letter;

typedef struct {
    uint32_t start[MODEL_SYMBOLS + 1]; /* where each context's runs begin in `order` */
    uint16_t order[MODEL_RUNS];
    uint16_t place[MODEL_SYMBOLS]; /* in the current alphabet, plus 1 */
    Letter alphabet[MODEL_SYMBOLS];
} Encoder;

static void group_by_context(const Model *model, Encoder *encoder)
{
    for (uint32_t i = 0; i < model->run_count; i++)
        encoder->start[model->runs[i].context]++;
    for (uint32_t context = 1; context <= model->symbol_count; context++)
        encoder->start[context] += encoder->start[context - 1];
    for (uint32_t i = model->run_count; i-- > 0;)
        encoder->order[--encoder->start[model->runs[i].context]] = (uint16_t)i;
}

static int most_used_first(const void *left, const void *right)
{
    const Letter *a = left;
    const Letter *b = right;
    return a->uses != b->uses ? b->uses - a->uses : a->symbol - b->symbol;
}

static uint32_t make_alphabet(const Model *model, Encoder *encoder, uint32_t context)
{
    uint32_t size = 0;
    for (uint32_t i = encoder->start[context]; i < encoder->start[context + 1]; i++) {
        uint16_t symbol = model->runs[encoder->order[i]].symbol;
        if (!encoder->place[symbol]) {
            encoder->alphabet[size++] = (Letter){symbol, 0};
            encoder->place[symbol] = (uint16_t)size;
        }
        encoder->alphabet[encoder->place[symbol] - 1].uses++;
    }
    qsort(encoder->alphabet, size, sizeof(Letter), most_used_first);
    for (uint32_t i = 0; i < size; i++)
        encoder->place[encoder->alphabet[i].symbol] = (uint16_t)(i + 1);
    return size;
}

/* Two runs in a row never have one symbol, so places above the previous run's move down by 1. */
static uint8_t *encode_tokens(const Model *model, const Encoder *encoder, uint32_t context,
                              uint8_t *out)
{
    uint32_t previous = NO_PLACE;
    for (uint32_t i = encoder->start[context]; i < encoder->start[context + 1]; i++) {
        const Run *run = &model->runs[encoder->order[i]];
        uint32_t place = encoder->place[run->symbol] - 1U;
        uint32_t choice = place - (place > previous);
        uint32_t repeats = run->count - 1;
        *out++ = (uint8_t)(MIN(choice, NIBBLE_MAX) << 4 | MIN(repeats, NIBBLE_MAX));
        if (choice >= NIBBLE_MAX)
            out = base_varint_put(out, choice - NIBBLE_MAX);
        if (repeats >= NIBBLE_MAX)
            out = base_varint_put(out, repeats - NIBBLE_MAX);
        previous = place;
    }
    return out;
}

void format_codec_encode(const Model *model, uint8_t *scratch, Column columns[CODEC_COLUMNS])
{
    Encoder *encoder = memset(base_scratch_take(sizeof *encoder), 0, sizeof *encoder);
    group_by_context(model, encoder);

    uint8_t *alphabets = encode_symbols(model, scratch);
    uint8_t *tokens = scratch + BLOCK_MAX_SIZE / 2;
    uint8_t *alphabets_end = alphabets;
    uint8_t *tokens_end = tokens;
    for (uint32_t context = 0; context < model->symbol_count; context++) {
        uint32_t size = make_alphabet(model, encoder, context);
        uint32_t runs = encoder->start[context + 1] - encoder->start[context];
        alphabets_end = base_varint_put(alphabets_end, size);
        alphabets_end = base_varint_put(alphabets_end, runs - size);
        tokens_end = encode_tokens(model, encoder, context, tokens_end);
        uint64_t last = context;
        for (uint32_t i = 0; i < size; i++) {
            uint64_t symbol = encoder->alphabet[i].symbol;
            alphabets_end = base_varint_put(alphabets_end, base_zigzag(symbol - last));
            last = symbol;
            encoder->place[symbol] = 0;
        }
    }
    base_scratch_return(encoder);
    columns[0] = (Column){.data = scratch, .size = (size_t)(alphabets - scratch)};
    columns[1] = (Column){.data = alphabets, .size = (size_t)(alphabets_end - alphabets)};
    columns[2] = (Column){.data = tokens, .size = (size_t)(tokens_end - tokens)};
    columns[3] = (Column){.data = model->values, .size = model->value_bytes};
}

/* Reads one context's entry in the alphabets column; returns its size, or -1. */
static int decode_alphabet(Bytes *in, uint32_t context, uint16_t *alphabet, uint64_t *runs)
{
    uint64_t size = base_varint_get(in);
    uint64_t extra = base_varint_get(in);
    if (size > MODEL_SYMBOLS || extra > MODEL_RUNS || in->failed)
        return -1;
    *runs = size + extra;
    uint64_t symbol = context;
    for (uint64_t i = 0; i < size; i++) {
        symbol += base_unzigzag(base_varint_get(in));
        alphabet[i] = (uint16_t)symbol;
    }
    return (int)size;
}

static uint64_t decode_nibble(Bytes *in, unsigned nibble)
{
    return nibble < NIBBLE_MAX ? nibble : NIBBLE_MAX + (uint64_t)(uint32_t)base_varint_get(in);
}

static bool decode_runs(Bytes *in, Model *model)
{
    uint16_t alphabet[MODEL_SYMBOLS];
    uint64_t runs;
    Bytes alphabets = *in;
    for (uint32_t context = 0; context < model->symbol_count; context++)
        if (decode_alphabet(in, context, alphabet, &runs) < 0)
            return false;

    model->run_count = 0;
    for (uint32_t context = 0; context < model->symbol_count; context++) {
        int size = decode_alphabet(&alphabets, context, alphabet, &runs);
        if (size < 0 || runs > MODEL_RUNS - model->run_count)
            return false;
        for (uint64_t previous = NO_PLACE; runs > 0; runs--) {
            uint8_t token = base_byte_get(in);
            uint64_t place = decode_nibble(in, token >> 4);
            uint64_t count = decode_nibble(in, token & NIBBLE_MAX) + 1;
            place += place >= previous;
            if (place >= (uint64_t)size || count > UINT32_MAX)
                return false;
            model->runs[model->run_count++] =
                (Run){(uint16_t)context, alphabet[place], (uint32_t)count};
            previous = place;
        }
    }
    return true;
}

bool format_codec_decode(const uint8_t *data, size_t size, Model *model)
{
    Bytes in = {data, data + size, false};
    if (!decode_symbols(&in, model) || !decode_runs(&in, model) || in.failed ||
        in.end - in.at > MODEL_VALUE_BYTES)
        return false;
    model->value_bytes = (uint32_t)(in.end - in.at);
    memcpy(model->values, in.at, model->value_bytes);
    return format_model_is_valid(model);
}

bool format_model_is_valid(const Model *model)
{
    if (model->symbol_count < 1 || model->symbol_count > MODEL_SYMBOLS ||
        model->run_count > MODEL_RUNS || model->value_bytes > MODEL_VALUE_BYTES)
        return false;
    for (uint32_t i = 1; i < model->symbol_count; i++) {
        const Event *event = &model->symbols[i];
        if (event->kind == EVENT_NONE || event->kind >= EVENT_KINDS ||
            (event->flags & FLAG_BLOB && (uint64_t)event->bytes > MODEL_MAX_BLOB))
            return false;
    }
    for (uint32_t i = 0; i < model->run_count; i++) {
        const Run *run = &model->runs[i];
        if (run->context >= model->symbol_count || run->symbol >= model->symbol_count ||
            run->symbol == 0 || run->count == 0)
            return false;
    }
    return true;
}
