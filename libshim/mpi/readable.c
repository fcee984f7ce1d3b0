#include "libshim/mpi/readable.h"

#include <sys/param.h>
#include <zlib.h>

#include "libshim/mpi/bits.h"
#include "libshim/mpi/device.h"

static void find_ends(const Message *message, int64_t bytes, Word *first, Word *last)
{
    Word start = (Word)message->buffer;
    *first = start;
    *last = start + (Word)bytes - 1;
    if (shim_type_plain_size(message->type))
        return;
    MPI_Count lower;
    MPI_Count extent;
    MPI_Count span;
    REAL(MPI_Type_get_extent_x)(message->type, &lower, &extent);
    REAL(MPI_Type_get_true_extent_x)(message->type, &lower, &span);
    MPI_Count reach = (message->count - 1) * extent;
    *first = start + (Word)(lower + MIN(reach, 0));
    *last = start + (Word)(lower + span - 1 + MAX(reach, 0));
}

/* Where the kernel refuses to try, the pages count as readable. */
static bool can_read(Word first, Word last)
{
    return shim_device_try_pages(first, last) != PAGES_UNREADABLE;
}

static bool host_can_read(const Message *message, int64_t bytes)
{
    Word first;
    Word last;
    find_ends(message, bytes, &first, &last);
    return shim_type_plain_size(message->type) ? can_read(first, last)
                                               : can_read(first, first) && can_read(last, last);
}

static bool is_at_home(const Message *message, int64_t bytes)
{
    return shim_type_plain_size(message->type) && shim_device_is_home(message->buffer, bytes);
}

bool shim_message_is_readable(const Message *message, int64_t bytes)
{
    if (host_can_read(message, bytes))
        return true;
    Word first;
    Word last;
    find_ends(message, bytes, &first, &last);
    return shim_device_holds(first) && shim_device_holds(last);
}

bool shim_message_is_on_device(const Message *message, int64_t bytes)
{
    if (is_at_home(message, bytes))
        return false;
    Word first;
    Word last;
    find_ends(message, bytes, &first, &last);
    return shim_device_holds(first);
}

bool shim_message_is_still_readable(const Message *message, int64_t bytes, bool was_on_device)
{
    return is_at_home(message, bytes) || (was_on_device ? shim_message_is_readable(message, bytes)
                                                        : host_can_read(message, bytes));
}

uint32_t shim_message_checksum(const Message *message)
{
    int64_t bytes = message->peer == MPI_PROC_NULL ? 0 : shim_message_bytes(message);
    if (bytes == 0 || (bytes > MESSAGE_ALWAYS_EAGER && !shim_message_is_readable(message, bytes)))
        return 0;
    uint8_t *data = shim_bits_open(message);
    if (!data)
        return 0;
    uint32_t checksum = (uint32_t)crc32_z(0, data, (size_t)bytes);
    shim_bits_close(message, data, false);
    return checksum;
}
