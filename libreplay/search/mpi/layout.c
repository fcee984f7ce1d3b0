#include "libreplay/search/mpi/layout.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libreplay/search/search.h"

enum { PAGES_AT_ONCE = 4096 };

/* The mark of a value's byte i is i + 1. */
typedef struct {
    Word first; /* the lowest address of the real data */
    size_t span;
    uint8_t *memory; /* stands for `first` */
    uint8_t *packed;
    int64_t bytes;
    Message message;
} StandIn;

static StandIn measure(const Message *message)
{
    StandIn in = {.bytes = shim_message_bytes(message), .message = *message};
    if (in.bytes <= 0)
        return in;
    MPI_Count lower;
    MPI_Count extent;
    MPI_Count true_extent;
    REAL(MPI_Type_get_extent_x)(message->type, &lower, &extent);
    REAL(MPI_Type_get_true_extent_x)(message->type, &lower, &true_extent);
    int64_t stride = (message->count - 1) * extent;
    in.first = (Word)message->buffer + (Word)(lower + MIN(stride, 0));
    in.span = (size_t)(true_extent + llabs(stride));
    return in;
}

static bool open_stand_in(StandIn *in)
{
    in->memory = in->bytes > INT_MAX ? MAP_FAILED
                                     : mmap(NULL, in->span, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (in->memory == MAP_FAILED) {
        search_fail("a message with a derived datatype is too large to follow");
        return false;
    }
    in->packed = base_alloc((size_t)in->bytes, 1);
    in->message.buffer = shim_pointer((Word)in->message.buffer - in->first + (Word)in->memory);
    in->message.comm = shim_comm_any();
    return true;
}

static void close_stand_in(StandIn *in)
{
    munmap(in->memory, in->span);
    free(in->packed);
}

static size_t run_length(const uint8_t *marks, size_t room)
{
    size_t length = 1;
    while (length < room && marks[length] == marks[0] + length)
        length++;
    return length;
}

bool search_layout_find_cell(const Message *message, Write *write, uint64_t *offset)
{
    StandIn in = measure(message);
    if (!search_overlap(in.first, in.span, write))
        return false;
    *offset = search.address + write->skip - in.first;
    if (shim_type_plain_size(message->type))
        return true;
    if (!open_stand_in(&in))
        return false;
    for (uint32_t i = 0; i < write->size; i++)
        in.memory[*offset + i] = (uint8_t)(write->skip + i + 1);
    shim_message_pack(&in.message, in.packed, in.bytes);
    const uint8_t *found = NULL;
    for (uint32_t i = 0; i < write->size && !found; i++)
        found = memchr(in.packed, (int)(write->skip + i + 1), (size_t)in.bytes);
    if (found) {
        *offset = (uint64_t)(found - in.packed);
        write->skip = *found - 1U;
        write->size = (uint32_t)run_length(found, (size_t)in.bytes - *offset);
    }
    close_stand_in(&in);
    return found;
}

/* With MPI_BOTTOM the span may be terabytes, so only the pages that were touched are read. */
static const uint8_t *find_first_mark(const StandIn *in)
{
    size_t page = (size_t)getpagesize();
    unsigned char is_touched[PAGES_AT_ONCE];
    for (size_t start = 0; start < in->span; start += PAGES_AT_ONCE * page) {
        size_t size = MIN(in->span - start, PAGES_AT_ONCE * page);
        size_t pages = howmany(size, page);
        if (mincore(in->memory + start, size, is_touched) != 0)
            return NULL;
        for (unsigned char *at = is_touched;
             (at = memchr(at, 1, pages - (size_t)(at - is_touched))); at++) {
            const uint8_t *found =
                memchr(in->memory + start + (size_t)(at - is_touched) * page, 1, page);
            if (found)
                return found;
        }
    }
    return NULL;
}

Word search_layout_find_address(const Message *message, uint64_t offset, size_t *size)
{
    StandIn in = measure(message);
    if (offset >= (uint64_t)in.bytes)
        return 0;
    *size = MIN(*size, (uint64_t)in.bytes - offset);
    if (shim_type_plain_size(message->type))
        return in.first + offset;
    if (!open_stand_in(&in))
        return 0;

    /* Where a send's datatype names a byte twice, the later may wipe the mark out. */
    for (size_t i = 0; i < *size; i++)
        in.packed[offset + i] = (uint8_t)(i + 1);
    shim_message_unpack(&in.message, in.packed, in.bytes);
    const uint8_t *found = find_first_mark(&in);
    size_t place = found ? (size_t)(found - in.memory) : 0;
    if (found)
        *size = run_length(found, MIN(*size, in.span - place));
    close_stand_in(&in);
    return found ? in.first + place : 0;
}
