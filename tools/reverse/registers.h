/* The registers as gdb numbers them. One table gives the target description and the packets. */
#ifndef TOOLS_REVERSE_REGISTERS_H
#define TOOLS_REVERSE_REGISTERS_H

#include "tools/reverse/process.h"

enum { MOST_REGISTER_BYTES = 32 };

/* In XML. The caller frees it. */
char *reverse_registers_describe(void);

/* These return the register's size, or 0 if there is none with that number. */
size_t reverse_registers_get(const Thread *thread, uint64_t number, uint8_t *value);
size_t reverse_registers_set(Thread *thread, uint64_t number, const uint8_t *value);

/* False for a register that is not in Registers. */
bool reverse_registers_general(const Registers *registers, uint64_t number, uint64_t *value);

#endif
