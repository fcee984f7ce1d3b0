#include "libreplay/extract/mpi/operation.h"

static Operation *take_operation(void)
{
    Operation *operation = extract.operations.spare;
    if (operation) {
        extract.operations.spare = operation->next_free;
        return operation;
    }
    extract.operations.all = base_reserve(extract.operations.all, &extract.operations.capacity,
                                          extract.operations.count + 1, sizeof(void *));
    operation = extract.operations.all[extract.operations.count] = base_alloc(1, sizeof *operation);
    operation->number = extract.operations.count++;
    return operation;
}

Operation *extract_operation_begin(Call *call, const Memory *sent, const Memory *given)
{
    const CallInfo *info = format_call_info(call->id);
    bool persistent = extract_is_persistent(info->shape);
    if (!persistent && given->bytes == 0)
        return NULL;
    Operation *operation = take_operation();
    operation->in_use = true;
    operation->persistent = persistent;
    operation->partitions =
        info->shape == SHAPE_PERSISTENT && strchr(info->roles, 'g') ? (int)call->args[1] : 0;
    extract_memory_hold(&operation->given, given);
    if (persistent)
        extract_memory_hold(&operation->sent, sent);
    return operation;
}

static void end_operation(Operation *operation)
{
    extract_memory_release(&operation->sent);
    extract_memory_release(&operation->given);
    operation->in_use = false;
    operation->next_free = extract.operations.spare;
    extract.operations.spare = operation;
}

void extract_operation_deliver(Delivery delivery)
{
    extract.deliveries.all = base_reserve(extract.deliveries.all, &extract.deliveries.capacity,
                                          extract.deliveries.count + 1, sizeof delivery);
    extract.deliveries.all[extract.deliveries.count++] = delivery;
}

static void exchange_delivery(Note *note, Delivery delivery)
{
    size_t number = extract_size(note, note->reading ? 0 : delivery.operation->number, SIZE_MAX);
    if (number >= extract.operations.count || !extract.operations.all[number]->in_use)
        extract_fail_corrupt();
    Operation *operation = extract.operations.all[number];
    size_t room = (size_t)operation->given.bytes;
    size_t offset = extract_size(note, (size_t)delivery.offset, room);
    size_t size = extract_size(note, (size_t)delivery.size, room - offset);
    extract_memory_move(&operation->given, (int64_t)offset, (int64_t)size);
    if (extract_number(note, delivery.is_last))
        end_operation(operation);
}

void extract_operations_exchange(Note *note)
{
    size_t count = extract_size(note, extract.deliveries.count, SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        exchange_delivery(note, note->reading ? (Delivery){0} : extract.deliveries.all[i]);
    extract.deliveries.count = 0;
}
