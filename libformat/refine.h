/* Takes the surprises out of a model that a look one event further back would have predicted.
 *
 * A model predicts an event from the one before it. Say that a program posts a receive again when
 * it completes, and that now and then two complete in one call:
 *
 *     receive A, post A, (any receive) ...
 *     receive A, receive B, post A, post B, (any receive) ...
 *
 * What follows `post A` is a surprise each time, though after `receive B, post A` it is always
 * `post B`. So that `post A` gets a symbol of its own. Readers need not know: two symbols may stand
 * for one event.
 */
#ifndef LIBFORMAT_REFINE_H
#define LIBFORMAT_REFINE_H

#include <stdbool.h>

#include "libformat/model.h"

/* Makes `refined` a model of the same events with fewer runs. False if there is little to gain. */
bool format_model_refine(const Model *model, Model *refined);

#endif
