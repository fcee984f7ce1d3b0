#include "libformat/sealed.h"

#include "libformat/refine.h"
#include "libformat/source.h"

static bool has_cycles(const Model *model)
{
    for (uint32_t i = 1; i < model->symbol_count; i++)
        if (model->symbols[i].call == SOURCE_CYCLES)
            return true;
    return false;
}

static size_t encode_cycles(const Model *model, SealedScratch *scratch, Column *columns)
{
    static const uint8_t mark = INTERVALS_MARK;
    columns[0] = (Column){.data = &mark, .size = sizeof mark};
    format_codec_encode(model, scratch->codec, columns + 1);
    Column *values = &columns[CODEC_COLUMNS];
    Column plain = *values;
    if (format_intervals_encode(model, scratch->intervals, values))
        return SEALED_COLUMNS;
    columns[0].size = 0;
    *values = (Column){plain.data, plain.size, COLUMN_SKEWED};
    return 1 + CODEC_COLUMNS;
}

size_t format_sealed_encode(BlockType stream, const Model *model, SealedScratch *scratch,
                            Column columns[SEALED_COLUMNS])
{
    if (stream == (BlockType)STREAM_CLOCKS && has_cycles(model))
        return encode_cycles(model, scratch, columns);
    if (stream == (BlockType)STREAM_CALLS && format_model_refine(model, &scratch->refined))
        model = &scratch->refined;
    format_codec_encode(model, scratch->codec, columns);
    return CODEC_COLUMNS;
}

bool format_sealed_decode(const uint8_t *data, size_t size, Model *model)
{
    if (size > 0 && data[0] == INTERVALS_MARK)
        return format_codec_decode(data + 1, size - 1, model) && format_intervals_decode(model);
    return format_codec_decode(data, size, model);
}
