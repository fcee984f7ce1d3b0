/* Holds threads up where their order is decided, by a hunt's plan or by chance, and notes for the
 * hunt where that may be worth while. See libcontrol/holds.h. */
#ifndef LIBRECORD_OS_HOLDS_H
#define LIBRECORD_OS_HOLDS_H

#include <stdbool.h>
#include <stdint.h>

/* Chaos, which may be asked in any thread and in malloc. `key` stands for the thread and the site,
 * and `is_likely` says that orders often matter there. Returns nanoseconds, or 0. */
typedef uint64_t HoldDraw(uint64_t key, uint64_t visit, bool is_likely);

/* Call once. `dir` and `draw` may be NULL, and with both so nothing is installed. */
void record_holds_start(int rank, const char *dir, HoldDraw *draw, uint64_t seed);

#endif
