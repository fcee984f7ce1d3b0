/* Tells from an instruction's bytes whether it stores to memory that threads may share, and where.
 */
#ifndef LIBSHIM_SERIAL_ACCESS_H
#define LIBSHIM_SERIAL_ACCESS_H

#include "libshim/patch/function.h"
#include "libshim/patch/operand.h"

typedef enum {
    ACCESS_NONE, /* it has no such operand */
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_UPDATE, /* it loads and then stores, and another thread can come in between */
    ACCESS_ATOMIC,
} AccessKind;

typedef struct {
    uint8_t kind;
    uint8_t size; /* of an update */
    MemoryOperand operand;
} Access;

/* The stack is taken to be the thread's own, and so is what %rbp points to if `has_frame`. */
Access shim_access_decode(const Instruction *instruction, bool has_frame);

#endif
