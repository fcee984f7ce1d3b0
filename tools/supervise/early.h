/* Makes a record of a job in which a rank failed before MPI_Init.
 *
 * That rank has left its file in a folder of its own. The others were killed before they had one.
 */
#ifndef TOOLS_SUPERVISE_EARLY_H
#define TOOLS_SUPERVISE_EARLY_H

#include <stdbool.h>

/* If `is_wanted`, moves those files into `dir`, and gives every other rank one with no calls.
 * Removes their folder in any case. Returns whether `dir` has gained files. */
bool tool_early_adopt(const char *dir, bool is_wanted);

#endif
