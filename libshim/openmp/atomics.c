#include "libshim/openmp/atomics.h"

#if defined(__x86_64__)

#include "libbase/map.h"
#include "libshim/core/dynamic.h"
#include "libshim/openmp/state.h"
#include "libshim/os/cycles.h"
#include "libshim/patch/decoder.h"

enum { LOCK = 0xf0, COMPARE_EXCHANGE = 0xb1, EXCHANGE_ADD = 0xc1 };

/* Each stands for the cache lines that hash to it. */
static struct {
    _Alignas(64) Latch latch;
} stripes[1024];

static void take_stripe(Word address, const void *caller)
{
    if (shim_openmp_held || shim_thread.has_baton || !shim_sync_is_on())
        return;
    Latch *latch = &stripes[base_hash(address / 64, 0) % COUNT_OF(stripes)].latch;
    shim_openmp_take(latch, &(SyncStep){SYNC_ATOMIC_UPDATE, .caller = caller});
    shim_openmp_held = latch;
}

Word shim_openmp_on_atomic(OpenmpCall *call)
{
    const Word *operand = shim_openmp_arg(call, 'o');
    if (shim_openmp_scope)
        take_stripe(operand ? *operand : 0, call->caller);
    return 0;
}

/* What an entry saves. It leaves %rsp's place to be filled in, and does not restore from it. */
typedef struct {
    Word registers[REGISTER_COUNT];
    const uint8_t *stub; /* where the entry returns to */
    const void *caller;
} Site;

/* The opcode of a locked instruction on 32 or 64 bits, or 0. A pattern, since it must sift every
 * byte of a module before anything is decoded. */
static uint8_t opcode_of(const uint8_t *at, size_t length)
{
    size_t rex = length > 1 && (at[1] & 0xf0) == 0x40;
    return length >= 4 + rex && at[0] == LOCK && at[1 + rex] == 0x0f &&
                   (at[2 + rex] == COMPARE_EXCHANGE || at[2 + rex] == EXCHANGE_ADD)
               ? at[2 + rex]
               : 0;
}

/* A shared_ptr counts down only if a plain load has not shown it to be the last, and so as often as
 * timing has it. */
SHARED void shim_openmp_before_site(Site *site, bool has_reference_counts);
void shim_openmp_before_site(Site *site, bool has_reference_counts)
{
    const PatchBracket *bracket = shim_patch_bracket_of(site->stub);
    site->registers[REGISTER_STACK] = (Word)&site->stub + PATCH_ENTRY_DEPTH;
    if (!has_reference_counts || (int32_t)site->registers[bracket->source] != -1)
        take_stripe(shim_operand_address(&bracket->destination, site->registers), site->caller);
}

/* Both instructions set every flag, so none has to be kept before them. Code that adds with SSE
 * instructions has nothing in the wider registers, which are slow to save. */
SHARED PatchEntry shim_openmp_sse_entry, shim_openmp_wide_entry, shim_openmp_counting_entry;
SHARED PatchEntry shim_openmp_after_site, shim_openmp_after_try;

/* clang-format off */
__asm__(".pushsection .text\n"
        ".macro site_function name\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        PATCH_ENTRY_CFI
        ".endm\n"
        ".macro site_push register\n"
        "  push %\\register\n"
        "  .cfi_adjust_cfa_offset 8\n"
        ".endm\n"
        ".macro site_pop register\n"
        "  pop %\\register\n"
        "  .cfi_adjust_cfa_offset -8\n"
        ".endm\n"
        ".macro site_wide_state is_wide, instruction\n"
        ".if \\is_wide\n"
        "  cmpb $0, shim_cycles_use_xsave(%rip)\n"
        "  je 9f\n"
        "  mov $0x800e7, %eax\n"
        "  xor %edx, %edx\n"
        "  \\instruction 256(%rsp)\n"
        "9:\n"
        ".endif\n"
        ".endm\n"
        ".macro site_entry name, is_wide, counts\n"
        "site_function \\name\n"
        "  site_push rax\n"
        "  mov shim_openmp_scope@gottpoff(%rip), %rax\n"
        "  cmpq $0, %fs:(%rax)\n"
        "  je 1f\n"
        "  mov shim_openmp_held@gottpoff(%rip), %rax\n"
        "  cmpq $0, %fs:(%rax)\n"
        "  sete %al\n"
        "  test %al, %al\n"
        "1:site_pop rax\n"
        "  jne 2f\n"
        "  ret\n"
        "2:\n"
        "  .irp r,r15,r14,r13,r12,r11,r10,r9,r8,rdi,rsi,rbp,rax,rbx,rdx,rcx,rax\n"
        "    site_push \\r\n"
        "  .endr\n"
        "  .cfi_rel_offset %rbp, 40\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  sub $256 + 2688 * \\is_wide, %rsp\n"
        "  and $-64, %rsp\n"
        "  .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movaps %xmm\\n, 16 * \\n(%rsp)\n"
        "  .endr\n"
        ".if \\is_wide\n"
        "  .irp n,0,1,2,3,4,5,6,7\n"
        "    movq $0, 256 + 512 + 8 * \\n(%rsp)\n"
        "  .endr\n"
        ".endif\n"
        "  site_wide_state \\is_wide, xsave64\n"
        "  mov %rbp, %rdi\n"
        "  mov $\\counts, %esi\n"
        "  call shim_openmp_before_site\n"
        "  .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movaps 16 * \\n(%rsp), %xmm\\n\n"
        "  .endr\n"
        "  site_wide_state \\is_wide, xrstor64\n"
        "  mov %rbp, %rsp\n"
        "  .cfi_def_cfa_register %rsp\n"
        "  .irp r,rax,rcx,rdx,rbx,rbp,rbp\n"
        "    site_pop \\r\n"
        "  .endr\n"
        "  .cfi_restore %rbp\n"
        "  .irp r,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "    site_pop \\r\n"
        "  .endr\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        "site_entry shim_openmp_sse_entry, 0, 0\n"
        "site_entry shim_openmp_wide_entry, 1, 0\n"
        "site_entry shim_openmp_counting_entry, 1, 1\n"

        /* These leave the flags alone. */
        "site_function shim_openmp_after_try\n"
        "  je shim_openmp_after_site\n"
        "  ret\n"
        "  .cfi_endproc\n"
        "site_function shim_openmp_after_site\n"
        "  site_push rax\n"
        "  site_push rcx\n"
        "  mov shim_openmp_held@gottpoff(%rip), %rax\n"
        "  mov %fs:(%rax), %rcx\n"
        "  jrcxz 1f\n"
        "  movq $0, %fs:(%rax)\n"
        "  movl $0, (%rcx)\n"
        "1:site_pop rcx\n"
        "  site_pop rax\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".popsection");
/* clang-format on */

static const uint8_t *find_site(const uint8_t *start, const uint8_t *from, const uint8_t *end)
{
    (void)start;
    for (const uint8_t *at = from; (at = memchr(at, LOCK, (size_t)(end - at))); at++)
        if (opcode_of(at, (size_t)(end - at)))
            return at;
    return NULL;
}

typedef enum { ARITHMETIC_NONE, ARITHMETIC_SSE, ARITHMETIC_WIDE } Arithmetic;

/* In a loop this short, any x87 or AVX instruction is a sign of floating point. */
static Arithmetic arithmetic_of(const Instruction *instruction)
{
    enum { X87 = 0xd8, ADD = 0x58, MULTIPLY = 0x59, SUBTRACT = 0x5c, DIVIDE = 0x5e };
    FullInstruction full;
    if (!shim_decoder_decode(instruction->bytes, instruction->length, &full))
        return ARITHMETIC_NONE;
    const ZydisDecodedInstruction *decoded = &full.instruction;
    unsigned opcode = decoded->opcode;
    if (decoded->attributes & (ZYDIS_ATTRIB_HAS_VEX | ZYDIS_ATTRIB_HAS_EVEX) ||
        (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (opcode & ~7U) == X87))
        return ARITHMETIC_WIDE;
    bool computes = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F &&
                    (opcode == ADD || opcode == MULTIPLY || opcode == SUBTRACT || opcode == DIVIDE);
    return computes ? ARITHMETIC_SSE : ARITHMETIC_NONE;
}

static const Instruction *target_of(const DecodedFunction *function, const Instruction *jump)
{
    for (const Instruction *at = function->instructions;
         at < function->instructions + function->count; at++)
        if ((Word)at->address == jump->target)
            return at;
    return NULL;
}

/* Follows the one way from `at` to a conditional jump or a cmpxchg. NULL if it ends otherwise. */
static const Instruction *run_straight(const DecodedFunction *function, const Instruction *at,
                                       Arithmetic *arithmetic)
{
    enum { LONGEST = 40 };
    const Instruction *end = function->instructions + function->count;
    for (int i = 0; at && at < end && i < LONGEST; i++) {
        bool goes_on = at + 1 < end && at[1].falls_in;
        bool jumps = at->bytes[0] == 0xeb || at->bytes[0] == 0xe9;
        if (opcode_of(at->bytes, at->length) == COMPARE_EXCHANGE || (at->is_branch && goes_on))
            return at;
        if (arithmetic_of(at) > *arithmetic)
            *arithmetic = arithmetic_of(at);
        at = jumps ? target_of(function, at) : goes_on ? at + 1 : NULL;
    }
    return NULL;
}

/* The jump after the site, on failure, must lead straight back to it. GCC may make a copy of the
 * loop for the tries after the first. */
static Arithmetic arithmetic_of_retry(const DecodedFunction *function, const Instruction *site,
                                      bool may_be_first)
{
    Arithmetic before = ARITHMETIC_NONE;
    const Instruction *jump = run_straight(function, site + 1, &before);
    if (!jump || !jump->is_branch)
        return ARITHMETIC_NONE;
    const Instruction *ways[] = {target_of(function, jump), jump + 1};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        Arithmetic arithmetic = before;
        const Instruction *next = run_straight(function, ways[i], &arithmetic);
        if (next == site || (may_be_first && next && !next->is_branch && arithmetic &&
                             arithmetic_of_retry(function, next, false)))
            return arithmetic;
    }
    return ARITHMETIC_NONE;
}

/* `mov $-1, %r32` just before spares most reference counts a patch. */
static bool counts_down(const DecodedFunction *function, const Instruction *site)
{
    const Instruction *before = site > function->instructions ? site - 1 : site;
    return before->length == 5 && before->bytes[0] == 0xb8 + (site->bytes[3] >> 3 & 7) &&
           site->bytes[1] == 0x0f && memcmp(before->bytes + 1, "\xff\xff\xff\xff", 4) == 0;
}

static PatchBracket bracket_around(const Instruction *site, PatchEntry *before, PatchEntry *after)
{
    FullInstruction full;
    if (!shim_decoder_decode(site->bytes, site->length, &full))
        return (PatchBracket){0};
    return (PatchBracket){
        before, after, shim_decoder_memory(&full.operands[0], (Word)site->address + site->length),
        shim_decoder_register(full.operands[1].reg.value)};
}

static PatchBracket bracket_in_c(const DecodedFunction *function, const Instruction *site)
{
    uint8_t opcode = opcode_of(site->bytes, site->length);
    if (opcode == EXCHANGE_ADD)
        return bracket_around(site, shim_openmp_wide_entry, shim_openmp_after_site);
    Arithmetic arithmetic = opcode ? arithmetic_of_retry(function, site, true) : ARITHMETIC_NONE;
    if (arithmetic == ARITHMETIC_NONE)
        return (PatchBracket){0};
    return bracket_around(
        site, arithmetic == ARITHMETIC_SSE ? shim_openmp_sse_entry : shim_openmp_wide_entry,
        shim_openmp_after_try);
}

static PatchBracket bracket_in_cxx(const DecodedFunction *function, const Instruction *site)
{
    if (opcode_of(site->bytes, site->length) != EXCHANGE_ADD)
        return bracket_in_c(function, site);
    return counts_down(function, site)
               ? (PatchBracket){0}
               : bracket_around(site, shim_openmp_counting_entry, shim_openmp_after_site);
}

void shim_openmp_patch_atomics(const struct dl_phdr_info *module)
{
    PatchKind kind = {find_site, .bears_breakpoints = true,
                      .bracket_for = shim_dynamic_imports(module, "__gxx_personality")
                                         ? bracket_in_cxx
                                         : bracket_in_c};
    shim_cycles_entry_prepare();
    PatchCount count = shim_patch_module(module, &kind);
    if (count.refused)
        base_remark("warning: %u atomic instructions of %s cannot be patched; the order in which "
                    "threads run them is not reproduced",
                    count.refused, *module->dlpi_name ? module->dlpi_name : "the program");
}

#endif
