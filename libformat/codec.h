/* Turns a model into columns of bytes that deflate well, and back. */
#ifndef LIBFORMAT_CODEC_H
#define LIBFORMAT_CODEC_H

#include <stddef.h>

#include "libformat/block.h"
#include "libformat/model.h"

enum { CODEC_COLUMNS = 4 };

/* `scratch` takes BLOCK_MAX_SIZE bytes. The columns point into it and into the model. */
void format_codec_encode(const Model *model, uint8_t *scratch, Column columns[CODEC_COLUMNS]);

/* Takes the columns joined. False if they are not a model. */
bool format_codec_decode(const uint8_t *data, size_t size, Model *model);

/* Whether every count and reference in the model is within bounds. */
bool format_model_is_valid(const Model *model);

#endif
