#include "libreplay/mpi/ownership.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libreplay/log.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/modules.h"
#include "libshim/core/python.h"
#include "libshim/core/valgrind.h"
#include "libshim/mpi/readable.h"

enum { LANES = 4, NEAR_FRAMES = 16 };

HOT uint64_t hash_bytes(const uint8_t *data, size_t size)
{
    uint64_t hash = 0;
    uint64_t words[LANES];
    if (size > MESSAGE_ALWAYS_EAGER) {
        uint64_t lanes[LANES] = {0};
        for (; size >= sizeof words; data += sizeof words, size -= sizeof words) {
            memcpy(words, data, sizeof words);
            for (int i = 0; i < LANES; i++)
                lanes[i] = replay_ownership_mix(lanes[i], words[i]);
        }
        for (int i = 0; i < LANES; i++)
            hash = replay_ownership_mix(hash, lanes[i]);
    }
    return replay_ownership_hash(hash, data, size);
}

static COLD uint64_t hash_packed(const OwnedBuffer *owned)
{
    Raised raised = shim_thread.raised;
    Message message = owned->message;
    message.comm = shim_comm_any(); /* the send's own may have been freed */
    uint8_t *data = base_alloc((size_t)owned->bytes, 1);
    shim_message_pack(&message, data, owned->bytes);
    uint64_t hash = hash_bytes(data, (size_t)owned->bytes);
    free(data);
    shim_thread.raised = raised;
    return hash;
}

HOT uint64_t hash_of(const OwnedBuffer *owned)
{
    return LIKELY(owned->is_direct) ? hash_bytes(owned->message.buffer, (size_t)owned->bytes)
                                    : hash_packed(owned);
}

/* A call from Fortran comes by way of the MPI library's bindings. */
static const void *programs_caller(const Call *call)
{
    const void **known = replay_ownership_known_caller(call);
    if (*known == call->caller || shim_module_kind(call->caller) == MODULE_PROGRAM)
        return *known = call->caller;
    void *addresses[NEAR_FRAMES];
    int count = shim_backtrace_addresses(addresses, NEAR_FRAMES);
    for (int i = 0; i < count; i++)
        if (shim_module_kind(addresses[i]) == MODULE_PROGRAM)
            return addresses[i];
    return call->caller;
}

void replay_ownership_begin(OwnedBuffer *owned, const Call *call, const Message *message,
                            int64_t bytes)
{
    bool is_plain = shim_type_plain_size(message->type);
    owned->bytes = 0;
    if (bytes == 0 || message->peer == MPI_PROC_NULL || (!is_plain && bytes > MESSAGE_MAX_COPY) ||
        (bytes > MESSAGE_ALWAYS_EAGER && !shim_message_is_readable(message, bytes)))
        return;
    replay_ownership_note(owned, call, message, bytes, programs_caller(call));
    owned->is_short = false;
    owned->is_direct = shim_message_is_direct(message, bytes);
    owned->is_on_device = !owned->is_direct && shim_message_is_on_device(message, bytes);
    owned->hash = hash_of(owned);
    if (UNLIKELY(!is_plain))
        shim_message_hold_type(&owned->message);
}

static uint64_t locate(const void *caller, const PythonPlace *python, Module *module)
{
    if (python) {
        *module = python->module;
        return python->line;
    }
    Word bias = 0;
    ModuleKind kind;
    shim_module_find((Word)caller - 1, module, &bias, &kind);
    return (Word)caller - 1 - bias;
}

/* Without a supervisor, nobody can name the lines. */
static void remark_alone(const ChangedSend *changed)
{
    char *send = base_format("%s+%#" PRIx64, changed->send.module.path, changed->send.address);
    char *completion =
        base_format("%s+%#" PRIx64, changed->completion.module.path, changed->completion.address);
    char *text = control_board_describe_send(changed, replayer.file.rank, send, completion);
    base_remark("%s", text);
    free(text);
    free(completion);
    free(send);
}

static COLD void report(const OwnedBuffer *owned, const Call *call, bool is_unmapped)
{
    if (replayer.slot->caveats & CAVEAT_SEND_BUFFER)
        return;
    ChangedSend *changed = &replayer.slot->changed_send;
    changed->send.number = owned->call_number;
    changed->send.call = owned->call;
    changed->send.address = locate(owned->caller, owned->python, &changed->send.module);
    changed->completion.number = shim.status->calls;
    changed->completion.call = call->id;
    const void *caller = programs_caller(call);
    changed->completion.address =
        locate(caller, shim_python_caller(caller), &changed->completion.module);
    changed->peer = owned->message.peer;
    changed->tag = owned->message.tag;
    changed->is_unmapped = is_unmapped;
    replay_log_caveat(CAVEAT_SEND_BUFFER);
    if (!replayer.supervised)
        remark_alone(changed);
}

void replay_ownership_end_slowly(OwnedBuffer *owned, const Call *call)
{
    bool is_plain = shim_type_plain_size(owned->message.type);
    if (call &&
        !shim_message_is_still_readable(&owned->message, owned->bytes, owned->is_on_device)) {
        report(owned, call, true);
    } else if (call) {
        /* A program may send bytes that it has never set, such as a structure's padding. */
        uint64_t difference = hash_of(owned) ^ owned->hash;
        shim_valgrind(VALGRIND_MAKE_DEFINED, (Word)&difference, sizeof difference);
        if (difference)
            report(owned, call, false);
    }
    if (UNLIKELY(!is_plain))
        shim_message_drop_type(&owned->message);
    owned->bytes = 0;
}
