#include "libshim/mpi/readable.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <zlib.h>

#include "libbase/kernel.h"
#include "libshim/os/hooks.h"

/* No page is smaller. Below the main stack, the kernel keeps other mappings at least this far. */
enum { PAGE = 4096, PAGES_PER_CALL = 32, STACK_GAP = 64 << 20 };

/* The kernel reads a byte of each page. Where it refuses to try, the pages count as readable. */
static bool can_read(Word first, Word last)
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
        bool has_faulted = read < 0 ? errno == EFAULT : read < count;
        errno = saved;
        if (has_faulted)
            return false;
    }
    return true;
}

bool shim_message_is_readable(const Message *message, int64_t bytes)
{
    Word start = (Word)message->buffer;
    if (shim_type_plain_size(message->type))
        return can_read(start, start + (Word)bytes - 1);
    MPI_Count lower;
    MPI_Count extent;
    MPI_Count span;
    REAL(MPI_Type_get_extent_x)(message->type, &lower, &extent);
    REAL(MPI_Type_get_true_extent_x)(message->type, &lower, &span);
    MPI_Count reach = (message->count - 1) * extent;
    Word first = start + (Word)(lower + MIN(reach, 0));
    Word last = start + (Word)(lower + span - 1 + MAX(reach, 0));
    return can_read(first, first) && can_read(last, last);
}

bool shim_message_is_still_readable(const Message *message, int64_t bytes)
{
    static Word program, stack;
    if (UNLIKELY(!program)) {
        program = getauxval(AT_PHDR);
        stack = getauxval(AT_RANDOM);
    }
    Word start = (Word)message->buffer;
    if (shim_type_plain_size(message->type) &&
        (stack - start < STACK_GAP || (start >= program && start + (Word)bytes <= (Word)sbrk(0))))
        return true;
    return shim_message_is_readable(message, bytes);
}

uint32_t shim_message_checksum(const Message *message)
{
    int64_t bytes = message->peer == MPI_PROC_NULL ? 0 : shim_message_bytes(message);
    if (bytes > MESSAGE_ALWAYS_EAGER && !shim_message_is_readable(message, bytes))
        return 0;
    if (bytes == 0 || shim_type_plain_size(message->type))
        return (uint32_t)crc32_z(0, message->buffer, (size_t)bytes);
    if (bytes > MESSAGE_MAX_COPY)
        return 0;
    Raised raised = shim_thread.raised;
    void *data = base_alloc((size_t)bytes, 1);
    shim_message_pack(message, data, bytes);
    uint32_t checksum = (uint32_t)crc32_z(0, data, (size_t)bytes);
    free(data);
    shim_thread.raised = raised;
    return checksum;
}
