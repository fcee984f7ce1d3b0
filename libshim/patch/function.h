/* Finds the function around an address, and decodes it. */
#ifndef LIBSHIM_PATCH_FUNCTION_H
#define LIBSHIM_PATCH_FUNCTION_H

#include <link.h>

#include "libshim/core/call.h"

typedef enum {
    MOVE_COPY,      /* it does the same anywhere */
    MOVE_RELATIVE,  /* it has a 32-bit distance to `target` at `field` */
    MOVE_SHORT,     /* a jump with an 8-bit distance to `target` */
    MOVE_FORBIDDEN, /* a call, or something rare */
} Mobility;

typedef struct {
    uint8_t *address;
    Word target;
    uint8_t bytes[15]; /* as the file has them, without a debugger's breakpoints */
    uint8_t length, field;
    uint8_t mobility;
    bool is_entered;  /* other than from the instruction before */
    bool is_read;     /* an instruction takes its address, or loads from it */
    bool may_be_data; /* it follows such a place, and nothing is known to jump or fall there */
    bool is_branch, falls_in, is_jumped_to;
    bool has_memory_operand; /* a written one, and not as in a push or a string instruction */
} Instruction;

typedef struct {
    uint8_t *start, *end;
    Instruction *instructions;
    size_t count, capacity;
    bool has_jump_table; /* then is_entered may be false where it should not */
} DecodedFunction;

/* Sets `start` and `end`. False if the address is in no function that the module describes. */
bool shim_function_find(const struct dl_phdr_info *module, const uint8_t *address,
                        DecodedFunction *function);

/* The start of the module's Nth function, or NULL. */
const uint8_t *shim_function_start(const struct dl_phdr_info *module, size_t number);

/* False if it is not all instructions. The caller frees `instructions`, which can be used again. */
bool shim_function_decode(const struct dl_phdr_info *module, DecodedFunction *function);

#endif
