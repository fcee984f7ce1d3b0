/* How far the program's clocks are from the real ones, and the timed waits that must know.
 *
 * A program makes a deadline from a time that it was given, but the kernel holds it against the
 * real clock. Each deadline is therefore moved by the distance at its thread's latest read of that
 * clock, which gives the wait the length that the program meant.
 */
#ifndef LIBREPLAY_OS_DEADLINE_H
#define LIBREPLAY_OS_DEADLINE_H

#include "libformat/reading.h"

/* Notes that this thread was given a time `lead` ahead of the real one, in the series' unit. */
void replay_deadline_note_lead(const Series *series, int64_t lead);

/* The latest lead of any series on the same clock: this thread's, or else another's, or else 0. */
int64_t replay_deadline_lead(const Series *series);

#endif
