#include "libreplay/search/mpi/packing.h"

#include "libreplay/search/copies.h"
#include "libreplay/search/mpi/layout.h"
#include "libreplay/search/search.h"

/*   MPI_Pack(data, count, type, packed, size, &position, comm)
 *   MPI_Unpack(packed, size, &position, data, count, type, comm)
 */
Word search_packing_tap(const Tap *tap, bool unpacks)
{
    const Word *data = &tap->args[unpacks ? 3 : 0];
    const Word *packed = &tap->args[unpacks ? 0 : 3];
    const int *position = shim_pointer(packed[2]);
    Write write = {0};
    if (!position || !search_copies_count(tap, (unsigned)data[1], &write.moment))
        return search_tap_forward(tap);
    search_thread.is_busy = true;
    Message typed = {shim_pointer(data[0]), (int)data[1], .type = HANDLE(MPI_Datatype, data[2])};
    Message flat = {shim_pointer(packed[0] + (Word)*position), shim_message_bytes(&typed),
                    .type = MPI_BYTE};
    const Message *from = unpacks ? &flat : &typed;
    size_t size = search.question.size;
    if (search_copies_is_awaited(&write.moment)) {
        Word source = search_layout_find_address(from, search.question.moment.offset, &size);
        search_arrive(unpacks ? "MPI_Unpack" : "MPI_Pack", source, size);
    }
    Word result = search_tap_forward(tap);
    if ((int)result == MPI_SUCCESS &&
        search_layout_find_cell(unpacks ? &typed : &flat, &write, &write.moment.offset)) {
        size = write.size;
        Word source = search_layout_find_address(from, write.moment.offset, &size);
        write.size = (uint32_t)size;
        search_copies_note(tap, write, source);
    }
    search_thread.is_busy = false;
    return result;
}
