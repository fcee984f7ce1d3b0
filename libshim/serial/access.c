#include "libshim/serial/access.h"

enum { STACK_POINTER = 4, FRAME_POINTER = 5 };
enum { REX_B = 1, REX_X = 2, REX_W = 8 };

typedef struct {
    const uint8_t *opcode;
    unsigned map; /* 0 for one-byte opcodes, 1 for those after 0F, and so on */
    unsigned rex;
    bool is_locked, is_short, repeats, is_private;
} Prefixes;

static Prefixes read_prefixes(const uint8_t *at)
{
    Prefixes found = {0};
    for (; *at && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", *at); at++) {
        found.is_private |= *at == 0x64 || *at == 0x65 || *at == 0x67;
        found.is_short |= *at == 0x66;
        found.is_locked |= *at == 0xf0;
        found.repeats |= *at == 0xf3;
    }
    if ((*at & 0xf0) == 0x40)
        found.rex = *at++;
    if (*at == 0xc5 || *at == 0xc4 || *at == 0x62) { /* VEX and EVEX */
        bool is_long = *at != 0xc5;
        found.map = is_long ? at[1] & 7 : 1;
        found.rex = is_long ? (unsigned)~at[1] >> 5 & (REX_X | REX_B) : 0;
        found.repeats = (at[1 + is_long] & 3) == 2;
        at += *at == 0x62 ? 4 : 2 + is_long;
    } else if (*at == 0x0f) {
        found.map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        at += found.map == 1 ? 1 : 2;
    }
    found.opcode = at;
    return found;
}

/* Only the usual instructions are known. `extension` is the middle of the byte after the opcode. */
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

static AccessKind kind_of_long(const Prefixes *prefixes)
{
    unsigned opcode = *prefixes->opcode;
    if (prefixes->map != 1)
        return ACCESS_LOAD;
    if (opcode && strchr("\x11\x13\x17\x29\x7f\xd6\xb0\xb1\xc0\xc1", (int)opcode))
        return ACCESS_STORE;
    if (opcode == 0x7e)
        return prefixes->repeats ? ACCESS_LOAD : ACCESS_STORE;
    bool loads = (opcode >= 0x40 && opcode <= 0x6f) ||
                 (opcode && strchr("\x10\x28\x2e\x2f\xaf\xb6\xb7\xbe\xbf\xd4\xfe", (int)opcode));
    return loads ? ACCESS_LOAD : ACCESS_NONE;
}

static void read_operand(Access *access, const Prefixes *prefixes, const Instruction *instruction)
{
    const uint8_t *at = prefixes->opcode + 1;
    unsigned mode = *at >> 6;
    unsigned base = *at++ & 7;
    if (mode == 0 && base == FRAME_POINTER) {
        access->displacement = instruction->target;
        return;
    }
    if (base == STACK_POINTER) {
        unsigned index = (*at >> 3 & 7) | (prefixes->rex & REX_X ? 8 : 0);
        access->index = (int8_t)(index == STACK_POINTER ? ACCESS_NO_REGISTER : (int)index);
        access->scale = *at >> 6;
        base = *at++ & 7;
    }
    bool has_base = mode != 0 || base != FRAME_POINTER;
    if (has_base)
        access->base = (int8_t)(base | (prefixes->rex & REX_B ? 8 : 0));
    int32_t displacement = mode == 1 ? *at - (*at & 0x80 ? 0x100 : 0) : 0;
    if (mode == 2 || !has_base)
        memcpy(&displacement, at, sizeof displacement);
    access->displacement = (Word)(int64_t)displacement;
}

Access shim_access_decode(const Instruction *instruction, bool has_frame)
{
    Access access = {.base = ACCESS_NO_REGISTER, .index = ACCESS_NO_REGISTER};
    Prefixes prefixes = read_prefixes(instruction->bytes);
    const uint8_t *opcode = prefixes.opcode;
    if (opcode + 1 >= instruction->bytes + instruction->length || opcode[1] >> 6 == 3 ||
        prefixes.is_private)
        return access;
    AccessKind kind =
        prefixes.map ? kind_of_long(&prefixes) : kind_of_short(*opcode, opcode[1] >> 3 & 7);
    if (kind == ACCESS_NONE)
        return access;
    read_operand(&access, &prefixes, instruction);
    if (access.base == STACK_POINTER || (has_frame && access.base == FRAME_POINTER))
        return access;
    access.kind = prefixes.is_locked ? ACCESS_ATOMIC : kind;
    access.size = !(*opcode & 1) ? 1 : prefixes.rex & REX_W ? 8 : prefixes.is_short ? 2 : 4;
    return access;
}

bool shim_access_is_alike(const Access *one, const Access *other)
{
    return one->displacement == other->displacement && one->base == other->base &&
           one->index == other->index;
}

Word shim_access_address(const Access *access, const Word registers[PROBE_REGISTERS])
{
    return access->displacement + (access->base < 0 ? 0 : registers[access->base]) +
           (access->index < 0 ? 0 : registers[access->index] << access->scale);
}
