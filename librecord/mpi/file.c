/* Logs where a shared file pointer stood for each call (libshim/mpi/file.h). */
#include "libshim/mpi/file.h"

#include <fcntl.h>
#include <stdlib.h>

#include "libbase/kernel.h"
#include "librecord/mpi/matches.h"
#include "libshim/core/process.h"
#include "libshim/os/answer.h"

/* The descriptor that holds the job's lock, or a negative number. */
static long lock_pointers(void)
{
    char *path = base_format("%s/pointers.lock", shim_process_record_dir());
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    long result = -EINTR;
    shim_unlock();
    while (fd >= 0 && result == -EINTR)
        result = KERNEL(fcntl, fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    shim_lock();
    if (fd >= 0 && result < 0)
        KERNEL(close, fd);
    return result < 0 ? result : fd;
}

int record_file(Call *call)
{
    if (!(shim_binding->traits[call->id] & TRAIT_FILE_SHARED))
        return record_plain(call);
    long lock = lock_pointers();
    int64_t position = lock >= 0 ? shim_file_shared_position(call) : FILE_POSITION_UNKNOWN;
    shim_answer_keep(shim_file_shared_key(), &position, sizeof position);
    int result = position == FILE_POSITION_UNKNOWN ? record_unreproduced(call) : record_plain(call);
    if (lock >= 0)
        KERNEL(close, lock);
    return result;
}
