/* An instruction's operand in memory, in a form from which a stub gets its address quickly. */
#ifndef LIBSHIM_PATCH_OPERAND_H
#define LIBSHIM_PATCH_OPERAND_H

#include "libshim/core/call.h"

/* Registers go by their numbers in instructions. */
enum { REGISTER_NONE = -1, REGISTER_STACK = 4, REGISTER_FRAME = 5, REGISTER_COUNT = 16 };

/* Packed, since every probe holds one. */
typedef struct __attribute__((packed)) {
    Word displacement; /* the whole address, if the instruction gives it relative to itself */
    int8_t base, index;
    uint8_t scale;
} MemoryOperand;

static inline Word shim_operand_address(const MemoryOperand *operand,
                                        const Word registers[REGISTER_COUNT])
{
    return operand->displacement + (operand->base < 0 ? 0 : registers[operand->base]) +
           (operand->index < 0 ? 0 : registers[operand->index] * operand->scale);
}

/* Whether both are named in the same way, but for the scale. */
static inline bool shim_operand_is_alike(const MemoryOperand *one, const MemoryOperand *other)
{
    return one->displacement == other->displacement && one->base == other->base &&
           one->index == other->index;
}

#endif
