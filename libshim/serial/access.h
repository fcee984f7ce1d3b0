/* Tells from an instruction's bytes whether it stores to memory that threads may share, and where.
 */
#ifndef LIBSHIM_SERIAL_ACCESS_H
#define LIBSHIM_SERIAL_ACCESS_H

#include "libshim/patch/probe.h"

typedef enum {
    ACCESS_NONE, /* it has no such operand */
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_UPDATE, /* it loads and then stores, and another thread can come in between */
    ACCESS_ATOMIC,
} AccessKind;

enum { ACCESS_NO_REGISTER = -1 };

typedef struct {
    uint8_t kind;
    uint8_t size; /* of an update */
    int8_t base, index;
    uint8_t scale;
    Word displacement; /* the whole address, if the instruction gives it relative to itself */
} Access;

/* The stack is taken to be the thread's own, and so is what %rbp points to if `has_frame`. */
Access shim_access_decode(const Instruction *instruction, bool has_frame);

/* Whether both name their operands in the same way. */
bool shim_access_is_alike(const Access *one, const Access *other);

Word shim_access_address(const Access *access, const Word registers[PROBE_REGISTERS]);

#endif
