#include "tools/supervise/board.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/folder.h"

bool tool_board_create(Board *board, int ranks)
{
    const char *folder = tool_folder_temporary();
    *board = (Board){.bytes = (size_t)ranks * sizeof(BoardSlot)};
    char *path = base_format("%s/mpirr-board-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    int error = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)board->bytes);
    if (fd >= 0) {
        board->path = base_format("%s", path);
        void *slots = mmap(NULL, board->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (slots == MAP_FAILED)
            error = errno;
        else
            board->slots = slots;
        close(fd);
    }
    if (error)
        base_remark("cannot create a file in %s: %s; set TMPDIR", folder, strerror(error));
    free(path);
    return !error;
}

void tool_board_remove(Board *board)
{
    if (board->slots)
        munmap(board->slots, board->bytes);
    if (board->path)
        unlink(board->path);
    free(board->path);
}
