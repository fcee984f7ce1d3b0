/* Compares what the rank writes (libshim/output/output.h) with what its record holds. */
#ifndef LIBREPLAY_OS_OUTPUT_H
#define LIBREPLAY_OS_OUTPUT_H

#include "libcontrol/board.h"
#include "libformat/reader.h"

/* Once the file's answers are loaded. From then on `result` is kept up to date. Without a
 * supervisor, the rank itself tells of a difference, and exits with 125 in place of 0. */
void replay_output_open(const RankFile *file, BoardOutput *result, bool is_supervised);

#endif
