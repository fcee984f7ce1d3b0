/* A job's files. This is the main header of libshim/files.
 *
 * A run depends on files that may be gone tomorrow, and a replay must not touch the user's. So
 * every system call that names a file (os/syscalls.def) comes here, in every process of the job:
 *
 *     place.c     works out which file the path means, and whose it is
 *     a side      recording, notes it, and keeps a copy before the run can change it
 *     outcome.c   in a rank, logs the outcome, or gives the recorded one
 *     overlay.c   in a private tree (libcontrol/tree.h), carries the call out there
 *
 * Files are kept, and not reads, so mappings and buffered streams need nothing more. A run of a
 * hunt is recorded inside a private tree, and has all four steps. guard.c stops what gets past
 * them.
 */
#ifndef LIBSHIM_FILES_FILES_H
#define LIBSHIM_FILES_FILES_H

#include <fcntl.h>

#include "libformat/journal.h"
#include "libshim/files/place.h"
#include "libshim/os/syscalls.h"

typedef struct {
    Syscall *syscall;
    FileAction action;
    int flags;       /* as for open; 0 for any other action */
    bool is_loaders; /* the dynamic loader makes the call */
    bool has_other;  /* it has a second path */
    Place place, other;
    FileFinding found; /* the recorder fills it in */
} FileCall;

static inline bool shim_file_call_writes(const FileCall *call)
{
    if (call->action != ACTION_OPEN)
        return call->action >= ACTION_CREATE;
    return !(call->flags & O_PATH) &&
           ((call->flags & O_ACCMODE) != O_RDONLY || call->flags & O_TRUNC ||
            (call->flags & O_CREAT && !call->place.layers));
}

/* Each side defines these two. They come around the call, if files are being kept. */
void shim_side_file_before(FileCall *call);
void shim_side_file_after(FileCall *call);

#endif
