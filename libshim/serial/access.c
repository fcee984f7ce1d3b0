#include "libshim/serial/access.h"

#if defined(__x86_64__)

#include "libshim/patch/decoder.h"

/* Only the usual instructions count. `extension` is the middle of the byte after the opcode. */
static AccessKind kind_of_short(unsigned opcode, unsigned extension)
{
    enum { COMPARE = 7 };
    if (opcode < 0x40 && (opcode & 7) < 4)
        return opcode & 2 || opcode >> 3 == COMPARE ? ACCESS_LOAD : ACCESS_UPDATE;
    switch (opcode & ~1U) {
    case 0x80:
    case 0x82:
        return extension == COMPARE ? ACCESS_LOAD : ACCESS_UPDATE;
    case 0xc0:
    case 0xd0:
    case 0xd2:
        return ACCESS_UPDATE;
    case 0xf6:
        return extension == 2 || extension == 3 ? ACCESS_UPDATE : ACCESS_LOAD;
    case 0xfe:
        return extension < 2 ? ACCESS_UPDATE : ACCESS_NONE;
    case 0x86:
        return ACCESS_ATOMIC;
    case 0x88:
    case 0xc6:
        return ACCESS_STORE;
    case 0x62:
    case 0x84:
    case 0x8a:
        return ACCESS_LOAD;
    default:
        return ACCESS_NONE;
    }
}

/* For the opcodes that follow 0F. */
static AccessKind kind_of_long(unsigned opcode, const ZydisDecodedOperand *operand)
{
    if (opcode && strchr("\x11\x13\x17\x29\x7f\xd6\xb0\xb1\xc0\xc1", (int)opcode))
        return ACCESS_STORE;
    if (opcode == 0x7e)
        return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_STORE : ACCESS_LOAD;
    bool loads = (opcode >= 0x40 && opcode <= 0x6f) ||
                 (opcode && strchr("\x10\x28\x2e\x2f\xaf\xb6\xb7\xbe\xbf\xd4\xfe", (int)opcode));
    return loads ? ACCESS_LOAD : ACCESS_NONE;
}

static AccessKind kind_of(const ZydisDecodedInstruction *decoded,
                          const ZydisDecodedOperand *operand)
{
    if (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
        return kind_of_short(decoded->opcode, decoded->raw.modrm.reg);
    return decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? kind_of_long(decoded->opcode, operand)
                                                      : ACCESS_LOAD;
}

/* NULL if there is none, or if it is thread-local or has a 32-bit address. */
static const ZydisDecodedOperand *shared_operand(const FullInstruction *full)
{
    if (full->instruction.attributes &
            (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS) ||
        full->instruction.address_width != 64)
        return NULL;
    for (int i = 0; i < full->instruction.operand_count_visible; i++)
        if (full->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return &full->operands[i];
    return NULL;
}

Access shim_access_decode(const Instruction *instruction, bool has_frame)
{
    static const Access none = {ACCESS_NONE, 0, {0, REGISTER_NONE, REGISTER_NONE, 0}};
    FullInstruction full;
    if (!instruction->has_memory_operand ||
        !shim_decoder_decode(instruction->bytes, instruction->length, &full))
        return none;
    const ZydisDecodedOperand *operand = shared_operand(&full);
    AccessKind kind = operand ? kind_of(&full.instruction, operand) : ACCESS_NONE;
    if (kind == ACCESS_NONE)
        return none;
    MemoryOperand memory =
        shim_decoder_memory(operand, (Word)instruction->address + instruction->length);
    if (memory.base == REGISTER_STACK || (has_frame && memory.base == REGISTER_FRAME))
        return none;
    bool is_locked = full.instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK;
    return (Access){is_locked ? ACCESS_ATOMIC : kind, (uint8_t)(operand->size / 8), memory};
}

#endif
