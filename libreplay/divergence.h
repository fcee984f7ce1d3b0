/* Says where and how a replay has left the record. */
#ifndef LIBREPLAY_DIVERGENCE_H
#define LIBREPLAY_DIVERGENCE_H

#include "libformat/event.h"

/* Writes the board's message and place, and without a supervisor prints them. `replayed` is what
 * the program does, or NULL if it is ending; `detail` is one more line, or NULL. */
void replay_divergence_report(const Event *replayed, const char *detail);

#endif
