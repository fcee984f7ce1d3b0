/* The few things that the server needs to know of an x86-64 instruction. */
#ifndef TOOLS_REVERSE_INSTRUCTION_H
#define TOOLS_REVERSE_INSTRUCTION_H

#include "tools/reverse/process.h"

enum { INT3 = 0xcc, JUMP_BYTES = 5 };

typedef enum {
    INSTRUCTION_PLAIN,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, /* on the flags */
    INSTRUCTION_CALL,
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_PUSH_FLAGS,
    INSTRUCTION_REPEATED, /* it can be interrupted halfway */
    INSTRUCTION_SYSCALL,
    INSTRUCTION_CYCLES, /* rdtsc or rdtscp */
    INSTRUCTION_FIXED,  /* any other that works only where it is, or none at all */
} InstructionKind;

typedef struct {
    InstructionKind kind;
    uint8_t bytes[15], length;
    uint8_t modrm_at;        /* of an indirect call */
    uint8_t displacement_at; /* of an operand that is relative to the next instruction, or 0 */
    uint8_t condition;       /* of a branch */
    uint64_t target;         /* of that operand, or of a jump, a branch or a call */
} Instruction;

Instruction reverse_instruction_at(const Process *process, uint64_t address);

#endif
