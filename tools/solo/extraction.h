/* Makes extracts: replays a job once, with the capture on in the chosen ranks.
 *
 * Invariant: the output appears whole or not at all, only after a faithful replay, and never in
 * place of anything. Until then it is in a hidden folder beside it.
 */
#ifndef TOOLS_SOLO_EXTRACTION_H
#define TOOLS_SOLO_EXTRACTION_H

#include "tools/supervise/replay_job.h"

/* `chosen` has a flag for each rank. One rank makes `output` a file, and more a folder. Unless it
 * `is_temporary`, the user is told how to run it. False after a remark. */
bool tool_extract(const ReplaySpec *spec, const bool *chosen, const char *output,
                  bool is_temporary);

#endif
