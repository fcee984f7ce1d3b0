/* A model's events one by one, for the steps of sealing that need to know their order. */
#ifndef LIBFORMAT_UNROLL_H
#define LIBFORMAT_UNROLL_H

#include <stddef.h>

#include "libformat/model.h"

/* Gives the symbol of each event, and returns their number. That is 0 if the runs have more than
 * `limit`, or some that are never reached. The model must be valid. */
size_t format_model_unroll(const Model *model, uint16_t *symbols, size_t limit);

#endif
