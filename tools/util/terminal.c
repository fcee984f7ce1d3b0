#include "tools/util/terminal.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/now.h"

static const double FIRST_DELAY = 0.5, INTERVAL = 0.1;

static double next_progress;
static bool progress_shown;

static bool is_terminal(FILE *out)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(out)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *tool_style(FILE *out, Style style)
{
    static const char *const codes[] = {"\033[0m", "\033[1m", "\033[1;31m", "\033[32m", "\033[33m"};
    const char *refused = getenv("NO_COLOR");
    return is_terminal(out) && !(refused && *refused) ? codes[style] : "";
}

void tool_progress(const char *what, uint64_t done, uint64_t total)
{
    double now = tool_seconds();
    if (next_progress == 0)
        next_progress = now + FIRST_DELAY;
    if (now < next_progress)
        return;
    next_progress = now + INTERVAL;
    if (!is_terminal(stderr))
        return;
    fprintf(stderr, "\rmpirr: %s %.0f%%\033[K", what,
            total ? 100 * (double)done / (double)total : 0);
    progress_shown = true;
}

void tool_progress_end(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
    next_progress = 0;
}

double tool_seconds(void)
{
    return (double)base_now(CLOCK_MONOTONIC) / 1e9;
}

uint64_t tool_nanoseconds(void)
{
    return base_now(CLOCK_REALTIME);
}
