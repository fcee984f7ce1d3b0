/* Colour and progress, which appear only on a terminal, and the clock that paces them. */
#ifndef TOOLS_UTIL_TERMINAL_H
#define TOOLS_UTIL_TERMINAL_H

#include <stdint.h>
#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_BAD, STYLE_GOOD, STYLE_WARNING } Style;

/* What to print to `out` to switch style: "" unless it is a terminal and NO_COLOR is unset. */
const char *tool_style(FILE *out, Style style);

/* Shows "mpirr: WHAT 40%" on standard error once the work has lasted half a second. Call it as
 * often as is handy, and tool_progress_end before printing anything else. */
void tool_progress(const char *what, uint64_t done, uint64_t total);
void tool_progress_end(void);

/* Seconds on a clock that never jumps. */
double tool_seconds(void);

/* Since the epoch, as records give times. */
uint64_t tool_nanoseconds(void);

#endif
