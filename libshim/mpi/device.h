/* Tells the host's memory from a GPU's, without knowing any GPU's library.
 *
 * A GPU-aware MPI takes buffers that the processor cannot touch. So mpirr reads or writes a buffer
 * itself only if it knows it to be the host's, and leaves any other to MPI_Pack and MPI_Unpack:
 *
 *     on the main stack or the heap, or in the program's data    the host's
 *     long, and the kernel can read it                           the host's
 *     long, mapped, and the kernel cannot read it                a device's
 *     short                                                      MPI is quicker than asking
 */
#ifndef LIBSHIM_MPI_DEVICE_H
#define LIBSHIM_MPI_DEVICE_H

#include <unistd.h>

#include "libshim/mpi/state.h"

/* Below the main stack, the kernel keeps other mappings at least DEVICE_STACK_GAP away. */
enum { DEVICE_STACK_GAP = 64 << 20, DEVICE_WORTH_ASKING = 16 << 10 };

void shim_device_find_home(void);

/* The first case above. Such memory is never unmapped under the program. */
static inline bool shim_device_is_home(const void *buffer, int64_t bytes)
{
    if (UNLIKELY(!shim_mpi.home.program))
        shim_device_find_home();
    Word start = (Word)buffer;
    return shim_mpi.home.stack - start < DEVICE_STACK_GAP ||
           (start >= shim_mpi.home.program && start + (Word)bytes <= (Word)sbrk(0));
}

typedef enum { PAGES_READABLE, PAGES_UNREADABLE, PAGES_UNKNOWN } Pages;

/* Has the kernel read a byte of each page. It may refuse to try. */
Pages shim_device_try_pages(Word first, Word last);

/* Whether mpirr may touch a buffer that MPI could. */
static inline bool shim_device_is_absent(const void *buffer, int64_t bytes)
{
    return shim_device_is_home(buffer, bytes) ||
           (bytes >= DEVICE_WORTH_ASKING &&
            shim_device_try_pages((Word)buffer, (Word)buffer) == PAGES_READABLE);
}

/* The third case, for the byte at this address. */
bool shim_device_holds(Word address);

#endif
