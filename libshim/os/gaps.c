/* The gaps between the pieces of one MPI-IO write.
 *
 * To write scattered pieces at once, MPI reads their whole span, puts the pieces in, and writes the
 * span back. Where the span reaches past the end of the file, Open MPI 4 writes whatever its heap
 * held, which no replay could repeat. MPI leaves such gaps undefined, so both sides make them zero.
 */
#include <string.h>

#include "libshim/core/thread.h"
#include "libshim/os/hooks.h"

Word shim_on_pread(Hook *hook)
{
    Word got = shim_hook_forward(hook);
    size_t wanted = hook->args[2];
    if (UNLIKELY(shim_thread.is_writing_file) && got < wanted)
        memset((char *)shim_pointer(hook->args[1]) + got, 0, wanted - got);
    return got;
}
