#include "libreplay/extract/mpi/operation.h"

Map extract_requests;

static Operation **operations;
static size_t operation_count, operation_capacity;
static Operation *free_operations;

static Delivery *deliveries;
static size_t delivery_count, delivery_capacity;

static Operation *take_operation(void)
{
    Operation *operation = free_operations;
    if (operation) {
        free_operations = operation->next_free;
        return operation;
    }
    operations = base_reserve(operations, &operation_capacity, operation_count + 1, sizeof(void *));
    operation = operations[operation_count] = base_alloc(1, sizeof *operation);
    operation->number = operation_count++;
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
    operation->next_free = free_operations;
    free_operations = operation;
}

void extract_operation_deliver(Delivery delivery)
{
    deliveries = base_reserve(deliveries, &delivery_capacity, delivery_count + 1, sizeof delivery);
    deliveries[delivery_count++] = delivery;
}

static void exchange_delivery(Note *note, Delivery delivery)
{
    size_t number = extract_size(note, note->reading ? 0 : delivery.operation->number, SIZE_MAX);
    if (number >= operation_count || !operations[number]->in_use)
        extract_fail_corrupt();
    Operation *operation = operations[number];
    size_t room = (size_t)operation->given.bytes;
    size_t offset = extract_size(note, (size_t)delivery.offset, room);
    size_t size = extract_size(note, (size_t)delivery.size, room - offset);
    extract_memory_move(&operation->given, (int64_t)offset, (int64_t)size);
    if (extract_number(note, delivery.is_last))
        end_operation(operation);
}

void extract_operations_exchange(Note *note)
{
    size_t count = extract_size(note, delivery_count, SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        exchange_delivery(note, note->reading ? (Delivery){0} : deliveries[i]);
    delivery_count = 0;
}
