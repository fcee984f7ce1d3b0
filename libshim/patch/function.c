#include "libshim/patch/function.h"

#if defined(__x86_64__)

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "libbase/kernel.h"
#include "libshim/core/modules.h"
#include "libshim/patch/decoder.h"

enum { BREAKPOINT = 0xcc };

/* .eh_frame_hdr as linkers write it: a table of functions, sorted, relative to its own start. */
typedef struct {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, description;
    } table[];
} FrameIndex;

enum { ENCODING_UNSIGNED_4 = 0x03, ENCODING_FROM_INDEX_4 = 0x3b };

typedef struct {
    uint32_t length, common;
    int32_t start; /* from this field */
    uint32_t size;
} FrameDescription;

static const FrameIndex *frame_index(const struct dl_phdr_info *module)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const FrameIndex *index = shim_pointer(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        if (module->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME && index->version == 1 &&
            index->count_encoding == ENCODING_UNSIGNED_4 &&
            index->table_encoding == ENCODING_FROM_INDEX_4 && index->count > 0)
            return index;
    }
    return NULL;
}

const uint8_t *shim_function_start(const struct dl_phdr_info *module, size_t number)
{
    const FrameIndex *index = frame_index(module);
    return index && number < index->count ? (const uint8_t *)index + index->table[number].start
                                          : NULL;
}

bool shim_function_find(const struct dl_phdr_info *module, const uint8_t *address,
                        DecodedFunction *function)
{
    const FrameIndex *index = frame_index(module);
    if (!index)
        return false;
    uint8_t *base = (uint8_t *)index;
    uint32_t low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        *(base + index->table[middle].start <= address ? &low : &high) = middle;
    }
    const FrameDescription *frame = (FrameDescription *)(base + index->table[low].description);
    function->start = base + index->table[low].start;
    function->end = function->start + frame->size;
    /* The two agree only if the description has the usual encoding. */
    return (const uint8_t *)&frame->start + frame->start == function->start &&
           function->start <= address && address < function->end;
}

static off_t file_offset(const struct dl_phdr_info *module, const uint8_t *address)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        Word offset = (Word)address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return (off_t)(segment->p_offset + offset);
    }
    return -1;
}

/* The function as the module's file has it, if that differs only by breakpoints; or NULL. */
static uint8_t *without_breakpoints(const struct dl_phdr_info *module,
                                    const DecodedFunction *function)
{
    size_t size = (size_t)(function->end - function->start);
    if (!memchr(function->start, BREAKPOINT, size))
        return NULL;
    uint8_t *code = base_alloc(size, 1);
    const char *path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    bool fits = KERNEL(pread64, fd, code, size, file_offset(module, function->start)) == (long)size;
    KERNEL(close, fd);
    for (size_t i = 0; fits && i < size; i++)
        fits = code[i] == function->start[i] || function->start[i] == BREAKPOINT;
    if (!fits)
        free(code);
    return fits ? code : NULL;
}

static bool is_plain_short_jump(const Instruction *instruction)
{
    return instruction->length == 2 &&
           (instruction->bytes[0] == 0xeb || (instruction->bytes[0] & 0xf0) == 0x70);
}

static void describe(const ZydisDecodedInstruction *decoded, Instruction *instruction)
{
    Word next = (Word)instruction->address + decoded->length;
    instruction->has_memory_operand =
        decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod != 3;
    if (decoded->raw.imm[0].is_relative) {
        instruction->is_branch = true;
        instruction->target = next + (Word)decoded->raw.imm[0].value.s;
        instruction->field = decoded->raw.imm[0].offset;
        instruction->mobility = decoded->raw.imm[0].size == 32     ? MOVE_RELATIVE
                                : is_plain_short_jump(instruction) ? MOVE_SHORT
                                                                   : MOVE_FORBIDDEN;
    } else if (instruction->has_memory_operand && decoded->raw.modrm.mod == 0 &&
               decoded->raw.modrm.rm == 5) {
        instruction->target = next + (Word)decoded->raw.disp.value;
        instruction->field = decoded->raw.disp.offset;
        instruction->mobility = MOVE_RELATIVE;
    }
    ZydisMnemonic name = decoded->mnemonic;
    if (name == ZYDIS_MNEMONIC_CALL || name == ZYDIS_MNEMONIC_ENDBR64 ||
        name == ZYDIS_MNEMONIC_SYSCALL || name == ZYDIS_MNEMONIC_INT3 || name == ZYDIS_MNEMONIC_UD2)
        instruction->mobility = MOVE_FORBIDDEN;
}

static int compare_address(const void *address, const void *instruction)
{
    Word other = (Word)((const Instruction *)instruction)->address;
    return (*(const Word *)address > other) - (*(const Word *)address < other);
}

static void mark_targets(DecodedFunction *function)
{
    for (size_t i = 0; i < function->count; i++) {
        Word target = function->instructions[i].target;
        Instruction *entered = target ? bsearch(&target, function->instructions, function->count,
                                                sizeof(Instruction), compare_address)
                                      : NULL;
        if (entered) {
            entered->is_entered = true;
            *(function->instructions[i].is_branch ? &entered->is_jumped_to : &entered->is_read) =
                true;
        }
    }
    for (size_t i = 1; i < function->count; i++) {
        Instruction *at = &function->instructions[i];
        at->may_be_data =
            !at->is_jumped_to && (at[-1].may_be_data || (at->is_read && !at->falls_in));
    }
}

/* A jump out of the module is an earlier patch, whose stub comes back a few instructions on. */
static void mark_patches(const struct dl_phdr_info *module, DecodedFunction *function)
{
    enum { JUMP = 0xe9, PATCH_REACH = 24 };
    for (size_t i = 0, end = 0; i < function->count; i++) {
        Instruction *at = &function->instructions[i];
        at->is_entered |= i < end;
        if (at->bytes[0] == JUMP && !shim_module_contains(module, at->target))
            end = i + PATCH_REACH;
    }
}

bool shim_function_decode(const struct dl_phdr_info *module, DecodedFunction *function)
{
    uint8_t *copy = without_breakpoints(module, function);
    const uint8_t *code = copy ? copy : function->start;
    size_t size = (size_t)(function->end - function->start);
    size_t at = 0;
    function->count = 0;
    function->has_jump_table = false;
    ZydisDecodedInstruction decoded;
    for (bool falls_in = false; at < size && shim_decoder_skim(code + at, size - at, &decoded);
         at += decoded.length) {
        function->instructions = base_reserve(function->instructions, &function->capacity,
                                              function->count + 1, sizeof(Instruction));
        Instruction *instruction = &function->instructions[function->count++];
        *instruction = (Instruction){function->start + at, .length = decoded.length,
                                     .is_entered = !falls_in, .falls_in = falls_in};
        memcpy(instruction->bytes, code + at, decoded.length);
        describe(&decoded, instruction);
        bool jumps = decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
        function->has_jump_table |= jumps && !instruction->target;
        falls_in = !jumps && decoded.mnemonic != ZYDIS_MNEMONIC_RET &&
                   decoded.mnemonic != ZYDIS_MNEMONIC_CALL;
    }
    free(copy);
    mark_targets(function);
    mark_patches(module, function);
    return at == size;
}

#endif
