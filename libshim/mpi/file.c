#include "libshim/mpi/file.h"

#include <stdlib.h>

#include "libshim/mpi/message.h"
#include "libshim/os/answer.h"
#include "libshim/output/output.h"

enum { OUTPUT, MODE };

/* The open files, by handle. */
static Table files;

static uint64_t key_of(MPI_File file)
{
    return base_key(0, &(Word){(Word)file}, sizeof(Word));
}

/* NULL unless the file is open. */
static const TableSlot *find(const Call *call)
{
    const TableSlot *slot = base_table_find(&files, key_of(shim_pointer(call->args[0])));
    return slot && slot->values[OUTPUT] ? slot : NULL;
}

static bool has_positions(const TableSlot *slot)
{
    return slot && !(slot->values[MODE] & MPI_MODE_SEQUENTIAL);
}

int64_t shim_file_shared_position(const Call *call)
{
    MPI_Offset position;
    return has_positions(find(call)) && REAL(MPI_File_get_position_shared)(
                                            shim_pointer(call->args[0]), &position) == MPI_SUCCESS
               ? position
               : FILE_POSITION_UNKNOWN;
}

uint64_t shim_file_shared_key(void)
{
    return shim_answer_key("shared file pointer", "");
}

static void note_open(const Call *call)
{
    TableSlot *slot =
        base_table_put(&files, key_of(*(MPI_File *)shim_pointer(call->args[4])), NULL);
    slot->values[MODE] = (unsigned)call->args[2];
    slot->values[OUTPUT] = (Word)shim_output_open(shim_pointer(call->args[1]), OUTPUT_IS_MPI_IO);
}

static void add_data(Output *output, Call *call)
{
    const Word *at = shim_call_arg(call, 'b');
    Message data = {shim_pointer(at[0]), shim_call_count(call, at[1]), HANDLE(MPI_Datatype, at[2]),
                    .comm = shim_comm_any()};
    int64_t bytes = shim_message_bytes(&data);
    if (bytes == 0 || shim_message_is_direct(&data, bytes)) {
        shim_output_add(output, OUTPUT_APPEND, data.buffer, (size_t)bytes);
        return;
    }
    bool fits = bytes <= MESSAGE_MAX_COPY || shim_type_plain_size(data.type);
    void *packed = fits && data.comm != MPI_COMM_NULL ? malloc((size_t)bytes) : NULL;
    Raised raised = shim_thread.raised;
    if (packed && shim_message_pack(&data, packed, bytes) == MPI_SUCCESS)
        shim_output_add(output, OUTPUT_APPEND, packed, (size_t)bytes);
    else
        shim_output_flag(output, OUTPUT_IS_SPOILT);
    shim_thread.raised = raised;
    free(packed);
}

/* The offset that a call gives, seeks to or starts its view at counts with what was written so far.
 * Those of the other writes follow from these. */
static void note_change(Output *output, Call *call)
{
    const Word *offset = shim_call_arg(call, 'l');
    if (offset && !shim_call_arg(call, 'B') && !shim_call_arg(call, 'L'))
        shim_output_add_fact(output, base_key(shim_output_size(output), offset, sizeof *offset));
    if (shim_call_arg(call, 'b') && shim_call_arg(call, 'n'))
        add_data(output, call);
}

int shim_file_forward(Call *call)
{
    if (call->id == CALL_MPI_File_close && call->args[0])
        base_table_put(&files, key_of(*(MPI_File *)shim_pointer(call->args[0])), NULL)
            ->values[OUTPUT] = 0;
    shim_thread.is_writing_file = shim_call_arg(call, 'f') && shim_call_arg(call, 'b');
    int result = shim_forward_unlocked(call);
    shim_thread.is_writing_file = false;
    if (result != MPI_SUCCESS)
        return result;
    const TableSlot *slot = shim_call_arg(call, 'f') ? find(call) : NULL;
    if (call->id == CALL_MPI_File_open)
        note_open(call);
    else if (slot && shim_output.is_on && !(slot->values[MODE] & MPI_MODE_RDONLY))
        note_change(shim_pointer(slot->values[OUTPUT]), call);
    return result;
}
