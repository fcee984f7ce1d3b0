/* Makes and removes the file of a board (libcontrol/board.h). */
#ifndef TOOLS_SUPERVISE_BOARD_H
#define TOOLS_SUPERVISE_BOARD_H

#include <stdbool.h>
#include <stddef.h>

#include "libcontrol/board.h"

typedef struct {
    char *path;
    BoardSlot *slots;
    size_t bytes;
} Board;

/* False after a remark. Either way it must be removed, and a zeroed one may be. */
bool tool_board_create(Board *board, int ranks);
void tool_board_remove(Board *board);

#endif
