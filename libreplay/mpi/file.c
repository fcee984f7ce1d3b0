/* Has each call find a shared file pointer where it stood in the record (libshim/mpi/file.h). */
#include "libshim/mpi/file.h"

#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/message.h"
#include "libshim/mpi/plain.h"
#include "libshim/os/answer.h"

/* Between collective calls the pointer only rises, so just one call can move it from a position. */
static void await_position(Call *call, const Event *event, int64_t recorded)
{
    const Word *count = shim_call_arg(call, 'n');
    if (!count || !shim_message_bytes(&(Message){.count = shim_call_count(call, count[0]),
                                                 .type = HANDLE(MPI_Datatype, count[1])}))
        return;
    shim_need(shim_plain_need(event));
    int64_t position;
    for (uint64_t tries = 1;
         (position = shim_file_shared_position(call)) < recorded && position >= 0; tries++)
        replay_pause(tries);
    if (position != recorded && !replayer.rebuilt)
        replay_diverge(event, "The shared file pointer is not where it was in the record.");
}

int replay_file(Call *call)
{
    int64_t recorded = FILE_POSITION_UNKNOWN;
    if (shim_binding->traits[call->id] & TRAIT_FILE_SHARED)
        shim_answer_exchange(shim_file_shared_key(), &recorded, sizeof recorded);
    if (recorded == FILE_POSITION_UNKNOWN)
        return replay_plain(call);
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    await_position(call, &event, recorded);
    int result = replay_plain_run(call, &event);
    if (result == MPI_SUCCESS && call->id == CALL_MPI_File_get_position_shared)
        *(MPI_Offset *)shim_pointer(call->args[1]) = recorded;
    return result;
}
