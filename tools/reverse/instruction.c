#include "tools/reverse/instruction.h"

#include <Zydis/Zydis.h>

enum { REGISTER_SP = 4, NO_BASE = 5 };

static InstructionKind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool is_relative = decoded->raw.imm[0].is_relative;
    bool uses_stack = decoded->attributes & ZYDIS_ATTRIB_HAS_SIB &&
                      decoded->raw.sib.base == REGISTER_SP && !decoded->raw.rex.B;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
        return INSTRUCTION_SYSCALL;
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
        return INSTRUCTION_CYCLES;
    case ZYDIS_MNEMONIC_PUSHFQ:
        return INSTRUCTION_PUSH_FLAGS;
    case ZYDIS_MNEMONIC_INT3:
        return INSTRUCTION_FIXED;
    case ZYDIS_MNEMONIC_JMP:
        return is_relative ? INSTRUCTION_JUMP : INSTRUCTION_PLAIN;
    case ZYDIS_MNEMONIC_CALL:
        return is_relative  ? INSTRUCTION_CALL
               : uses_stack ? INSTRUCTION_FIXED
                            : INSTRUCTION_INDIRECT_CALL;
    default:
        break;
    }
    /* The opcodes 0x70 to 0x8f test the flags; loop, jrcxz and xbegin lie above them. */
    if (is_relative)
        return decoded->opcode < 0x90 ? INSTRUCTION_BRANCH : INSTRUCTION_FIXED;
    return decoded->attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)
               ? INSTRUCTION_REPEATED
               : INSTRUCTION_PLAIN;
}

Instruction reverse_instruction_at(const Process *process, uint64_t address)
{
    Instruction instruction = {.kind = INSTRUCTION_FIXED};
    size_t size =
        reverse_process_read(process, address, instruction.bytes, sizeof instruction.bytes);
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, instruction.bytes, size, &decoded)))
        return instruction;
    instruction.kind = kind_of(&decoded);
    instruction.length = decoded.length;
    instruction.modrm_at = decoded.raw.modrm.offset;
    instruction.condition = decoded.opcode & 0xf;
    uint64_t next = address + decoded.length;
    if (decoded.raw.imm[0].is_relative) {
        instruction.target = next + (uint64_t)decoded.raw.imm[0].value.s;
    } else if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded.raw.modrm.mod == 0 &&
               decoded.raw.modrm.rm == NO_BASE) {
        instruction.displacement_at = decoded.raw.disp.offset;
        instruction.target = next + (uint64_t)decoded.raw.disp.value;
    }
    return instruction;
}
