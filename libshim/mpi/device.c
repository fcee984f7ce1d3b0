#include "libshim/mpi/device.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "libbase/kernel.h"
#include "libshim/os/hooks.h"

/* No page is smaller. */
enum { PAGE = 4096, PAGES_PER_CALL = 32 };

void shim_device_find_home(void)
{
    shim_mpi.home.stack = getauxval(AT_RANDOM);
    shim_mpi.home.program = getauxval(AT_PHDR);
}

Pages shim_device_try_pages(Word first, Word last)
{
    char bytes[PAGES_PER_CALL];
    struct iovec pages[PAGES_PER_CALL];
    for (Word at = first; at <= last;) {
        long count = 0;
        for (; count < PAGES_PER_CALL && at <= last; at = (at | (PAGE - 1)) + 1)
            pages[count++] = (struct iovec){shim_pointer(at), 1};
        int saved = errno;
        long read = HOOK_REAL(syscall)(SYS_process_vm_readv, shim.rank_pid,
                                       &(struct iovec){bytes, sizeof bytes}, 1L, pages, count, 0L);
        bool is_refused = read < 0 && errno != EFAULT;
        errno = saved;
        if (read < count)
            return is_refused ? PAGES_UNKNOWN : PAGES_UNREADABLE;
    }
    return PAGES_READABLE;
}

/* A driver reserves its device's addresses in the process, so that nothing else is put there. */
bool shim_device_holds(Word address)
{
    return shim_device_try_pages(address, address) == PAGES_UNREADABLE &&
           KERNEL(msync, address - address % (Word)getpagesize(), 1, MS_ASYNC) == 0;
}
