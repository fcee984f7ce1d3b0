/* The server's heartbeat. While a process runs, a timer cuts every wait short, so that the server
 * can look for gdb's Ctrl-C and for checkpoints that are due. */
#ifndef TOOLS_REVERSE_TICK_H
#define TOOLS_REVERSE_TICK_H

#include <stdbool.h>
#include <stdint.h>

/* `poll` is called at each tick, and says whether the user wants to stop. */
void reverse_tick_start(bool (*poll)(void));
void reverse_tick_stop(void);

/* How many ticks there have been. Any loop that may last calls it. */
uint64_t reverse_tick_count(void);

/* Whether `poll` has said so since the start. */
bool reverse_tick_is_interrupted(void);

#endif
