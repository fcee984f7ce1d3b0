#include "libshim/mpi/plain.h"

#include "libshim/mpi/bits.h"
#include "libshim/mpi/hint.h"
#include "libshim/mpi/message.h"
#include "libshim/mpi/world.h"
#include "libshim/mpi/progress.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/file.h"

/* Only from arguments that mean something on every rank: MPI lets the others be anything. */
static int64_t bytes_of(Call *call, const char *roles, int32_t root)
{
    const Word *count = NULL;
    if (!strpbrk(roles, "mMN"))
        count = shim_call_arg(call, 'n');
    else if (!strchr(roles, 'r') && strstr(roles, "mu"))
        count = shim_call_arg(call, 'm');
    if (!count || root == PEER_PROC_NULL)
        return 0;
    return shim_message_bytes(&(Message){.count = shim_call_count(call, count[0]),
                                         .type = HANDLE(MPI_Datatype, count[1])});
}

Event shim_plain_event(Call *call)
{
    const CallInfo *info = format_call_info(call->id);
    Event event = {.kind = EVENT_CALL, .call = call->id, .peer = WILDCARD};
    for (size_t i = 0; info->roles[i]; i++) {
        Word word = call->args[i];
        switch (info->roles[i]) {
        case 'c':
            event.comm = shim_comm(HANDLE(MPI_Comm, word))->number;
            break;
        case 'C':
            if (info->shape == SHAPE_COMM_FREE && word)
                event.comm = shim_comm(*(MPI_Comm *)shim_pointer(word))->number;
            break;
        case 'r':
        case 'p':
        case 'P':
            event.peer = shim_peer((int)word);
            break;
        case 'g':
        case 'G':
            event.tag = shim_tag((int)word);
            break;
        default:
            break;
        }
    }
    if (info->shape == SHAPE_COLLECTIVE)
        event.bytes = bytes_of(call, info->roles, event.peer);
    return event;
}

Need shim_plain_need(const Event *event)
{
    const CallInfo *info = format_call_info(event->call);
    switch (info->shape) {
    case SHAPE_PERSISTENT:
        if (strchr(info->roles, 'g'))
            return shim_event_need(event, info->roles[0] == 'b' ? NEED_SEND : NEED_RECEIVE);
        return shim_event_need(event, NEED_COLLECTIVE);
    case SHAPE_COLLECTIVE:
    case SHAPE_COMM_CREATE:
        return shim_event_need(event, NEED_COLLECTIVE);
    default:
        return shim_event_need(event, NEED_OTHER);
    }
}

int shim_plain_run(Call *call, const Event *event)
{
    Need need = shim_plain_need(event);
    shim_need(need);
    int result;
    switch (format_call_info(call->id)->shape) {
    case SHAPE_FINALIZE:
        return shim_world_finalize(call);
    case SHAPE_COMM_FREE:
        return shim_comm_free(call);
    case SHAPE_COMM_CREATE:
    case SHAPE_COMM_GROUP:
        result = shim_comm_forward(call);
        break;
    case SHAPE_FILE:
        result = shim_file_forward(call);
        break;
    default:
        result = shim_forward_unlocked(call);
    }
    if (result == MPI_SUCCESS && shim_binding->traits[call->id] & TRAIT_REQUEST) {
        MPI_Request handle = shim_plain_request(call);
        *shim_request_hint(handle) = (NeedHint){handle, need};
        const Word *operation = shim_call_arg(call, 'o');
        shim.has_user_operation |= operation && shim_bits_is_users(HANDLE(MPI_Op, *operation));
        /* Only a collective one holds up others, and MPICH cannot bear to test the rest twice. */
        if (shim_binding->traits[call->id] & TRAIT_FILE_ALL)
            shim_progress_add(handle);
    }
    return result;
}
