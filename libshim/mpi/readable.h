/* Whether MPI could read a send's buffer without a fault. It can if that is a GPU's (device.h).
 *
 * MPI reads a long message only as far as its receiver takes it, and a short one only at its start.
 * So a program whose count is too large, or that frees a buffer too soon, may get away with it.
 * mpirr must then not be what crashes.
 */
#ifndef LIBSHIM_MPI_READABLE_H
#define LIBSHIM_MPI_READABLE_H

#include "libshim/mpi/message.h"

/* No MPI waits for the receiver before it reads a message this short. */
enum { MESSAGE_ALWAYS_EAGER = 256 };

/* Whether it is such a message, for a real rank, and its bytes can simply be copied. `bytes` is its
 * count times shim_type_plain_size. */
HOT bool shim_message_is_short(const Message *message, int64_t bytes)
{
    return (uint64_t)bytes - 1 < MESSAGE_ALWAYS_EAGER && message->peer >= 0 &&
           shim_device_is_home(message->buffer, bytes);
}

/* `bytes` is the message's size, and is not 0. Of a datatype with gaps, only the ends are tried. */
bool shim_message_is_readable(const Message *message, int64_t bytes);

/* These two cost nothing on the main stack and the heap. The second is for a buffer that was
 * readable: host memory that has been given back can look like a device's. */
bool shim_message_is_on_device(const Message *message, int64_t bytes);
bool shim_message_is_still_readable(const Message *message, int64_t bytes, bool was_on_device);

uint32_t shim_message_checksum(const Message *message);

#endif
