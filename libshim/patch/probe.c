#include "libshim/patch/probe.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <sys/mman.h>

#include "libbase/kernel.h"
#include "libshim/core/thread.h"
#include "libshim/core/valgrind.h"
#include "libshim/patch/patch.h"

enum { PAGE = 4096, STUB_ROOM = 160, RED_ZONE = 128, CALL = 0xe8, JUMP = 0xe9 };

/* A stub must also reach whatever data its instructions refer to. */
static const Word REACH = 1 << 30;

struct ProbeSet {
    ProbeSet *next;
    uint8_t *code, *stubs, *out;
    size_t code_size, stubs_size, count, most;
    bool bears_breakpoints;
    Probe probes[]; /* in the order of their stubs */
};

static ProbeSet *_Atomic sets;

SHARED void shim_probe_entry(void);
SHARED bool shim_probe_uses_xsave;
bool shim_probe_uses_xsave;

/* The stub has stepped over the red zone, pushed %rcx and the site's address, and put the probe in
 * %rcx. The registers go on the stack by their numbers. The mask for xsave is x87, SSE, AVX,
 * AVX-512 and APX, which end within 2688 bytes. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".type shim_probe_entry, @function\n"
        "shim_probe_entry:\n"
        "  .cfi_startproc\n"
        "  .cfi_def_cfa %rsp, 152\n"
        "  .cfi_offset %rip, -144\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 160\n"
        "  .cfi_offset %rbp, -160\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  pushf\n"
        "  push %r15; push %r14; push %r13; push %r12; push %r11; push %r10; push %r9; push %r8\n"
        "  push %rdi; push %rsi; push (%rbp)\n"
        "  lea 160(%rbp), %rsi; push %rsi\n"
        "  push %rbx; push %rdx; push 24(%rbp); push %rax\n"
        "  mov %rcx, %rdi\n"
        "  mov %rsp, %rsi\n"
        "  cld\n"
        "  sub $2688, %rsp\n"
        "  and $-64, %rsp\n"
        "  cmpb $0, shim_probe_uses_xsave(%rip)\n"
        "  je 1f\n"
        "  .irp n,0,1,2,3,4,5,6,7\n"
        "    movq $0, 512 + 8 * \\n(%rsp)\n"
        "  .endr\n"
        "  mov $0x800e7, %eax; xor %edx, %edx; xsave64 (%rsp)\n"
        "  call shim_probe_reached\n"
        "  mov $0x800e7, %eax; xor %edx, %edx; xrstor64 (%rsp)\n"
        "  jmp 2f\n"
        "1:fxsave64 (%rsp)\n"
        "  call shim_probe_reached\n"
        "  fxrstor64 (%rsp)\n"
        "2:lea -136(%rbp), %rsp\n"
        "  pop %rax; pop %rcx; pop %rdx\n"
        "  add $24, %rsp\n"
        "  pop %rsi; pop %rdi; pop %r8; pop %r9; pop %r10; pop %r11\n"
        "  add $32, %rsp\n"
        "  andb $0xfe, 1(%rsp)\n" /* a debugger's trap flag must not come back */
        "  popf\n"
        "  pop %rbp\n"
        "  .cfi_def_cfa %rsp, 152\n"
        "  .cfi_restore %rbp\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size shim_probe_entry, . - shim_probe_entry\n"
        ".popsection");

/* It comes before the site, and changes no flag. */
static const uint8_t counting[] = {
    0x48, 0x8d, 0x64, 0x24, 0x80,                   /*  0 lea -128(%rsp), %rsp */
    0x51,                                           /*  5 push %rcx */
    0x64, 0x0f, 0xb6, 0x0c, 0x25, 0, 0, 0, 0,       /*  6 movzbl %fs:has_baton, %ecx */
    0xe3, 20,                                       /* 15 jrcxz 37 */
    0x48, 0x8b, 0x0d, 0, 0, 0, 0,                   /* 17 mov left, %rcx */
    0xe3, 0,                                        /* 24 jrcxz to the call */
    0x48, 0x8d, 0x49, 0xff,                         /* 26 lea -1(%rcx), %rcx */
    0x48, 0x89, 0x0d, 0, 0, 0, 0,                   /* 30 mov %rcx, left */
    0x59,                                           /* 37 pop %rcx */
    0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0,          /* 38 lea 128(%rsp), %rsp */
};
/* clang-format on */

enum { AT_PUSH = 5, AFTER_PUSH = 6, AFTER_TEST = 15, AFTER_LOAD = 24, AFTER_BRANCH = 26 };
enum { AT_POP = 37, AFTER_POP = 38 };

static Word page_up(Word size)
{
    return (size + PAGE - 1) & ~(Word)(PAGE - 1);
}

static bool protect(const uint8_t *start, size_t size, int protection)
{
    Word page = (Word)start & ~(Word)(PAGE - 1);
    return KERNEL(mprotect, page, (Word)start + size - page, protection) == 0;
}

/* Below the code if it can be, since a program's heap grows above it. */
static uint8_t *map_near(Word code, size_t size)
{
    for (Word try = 0, distance = size; try < 64; try++) {
        bool is_below = distance < code && distance < REACH / 2;
        Word wanted = is_below ? code - distance : code + REACH - (try + 1) * page_up(size);
        uint8_t *got = mmap(shim_pointer(wanted & ~(Word)(PAGE - 1)), size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (got == MAP_FAILED || (Word)got - code + REACH < 2 * REACH)
            return got == MAP_FAILED ? NULL : got;
        munmap(got, size);
        distance *= is_below ? 2 : 1;
    }
    return NULL;
}

ProbeSet *shim_probes_open(uint8_t *code, size_t size, size_t most, bool bears_breakpoints)
{
    unsigned unused;
    unsigned features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    shim_probe_uses_xsave = features & bit_OSXSAVE;

    size_t data_size = page_up(sizeof(ProbeSet) + most * sizeof(Probe));
    size_t stubs_size = page_up(sizeof(Word) + most * STUB_ROOM);
    uint8_t *memory = map_near((Word)code, data_size + stubs_size);
    if (!memory)
        return NULL;
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (!protect(memory + data_size, stubs_size, all) || !protect(code, size, all)) {
        munmap(memory, data_size + stubs_size);
        return NULL;
    }
    ProbeSet *set = (ProbeSet *)memory;
    *set = (ProbeSet){sets,
                      code,
                      memory + data_size,
                      .code_size = size,
                      .stubs_size = stubs_size,
                      .most = most,
                      .bears_breakpoints = bears_breakpoints};
    set->out = mempcpy(set->stubs, &(Word){(Word)shim_probe_entry}, sizeof(Word));
    sets = set;
    return set;
}

void shim_probes_close(ProbeSet *set)
{
    protect(set->stubs, set->stubs_size, PROT_READ | PROT_EXEC);
    protect(set->code, set->code_size, PROT_READ | PROT_EXEC);
    shim_valgrind(VALGRIND_FORGET_CODE, (Word)set->code, set->code_size);
}

static bool is_direct_call(const Instruction *instruction)
{
    return instruction->bytes[0] == CALL;
}

bool shim_probe_can_move(const Instruction *instruction, bool is_last)
{
    return (instruction->mobility != MOVE_FORBIDDEN || (is_last && is_direct_call(instruction))) &&
           !instruction->may_be_data &&
           memcmp(instruction->address, instruction->bytes, instruction->length) == 0;
}

/* Sets the 32-bit distance with which an instruction ends at `next`. */
static void aim(uint8_t *next, const void *target)
{
    int32_t distance = (int32_t)((Word)target - (Word)next);
    memcpy(next - sizeof distance, &distance, sizeof distance);
}

static uint8_t *emit_to(uint8_t *out, const char *opcode, const void *target)
{
    out = (uint8_t *)mempcpy(out, opcode, strlen(opcode)) + sizeof(int32_t);
    aim(out, target);
    return out;
}

static uint8_t *emit_counting(uint8_t *out, Probe *probe)
{
    int32_t flag = (int32_t)((char *)&shim_thread.has_baton - (char *)__builtin_thread_pointer());
    memcpy(out, counting, sizeof counting);
    memcpy(out + AFTER_TEST - sizeof flag, &flag, sizeof flag);
    aim(out + AFTER_LOAD, &probe->left);
    aim(out + AT_POP, &probe->left);
    return out + sizeof counting;
}

Probe *shim_probe_add(ProbeSet *set, const Instruction *first, const Instruction *site,
                      const Instruction *end)
{
    if (set->count == set->most)
        return NULL;
    Probe *probe = &set->probes[set->count];
    uint8_t *after = end[-1].address + end[-1].length;

    /* An unwinder looks just before a return address. A call that has moved returns to its place.
     */
    const Word *words = (const Word *)set->out;
    uint8_t *out =
        mempcpy(set->out, (Word[]){(Word)site->address + 1, (Word)after}, sizeof(Word[2]));
    *probe = (Probe){.start = first->address,
                     .stub = out,
                     .site = (uint8_t)(site->address - first->address),
                     .size = (uint8_t)(after - first->address)};
    uint8_t *count = out;
    for (const Instruction *at = first; at < end; at++) {
        if (at == site)
            out = emit_counting(count = out, probe);
        probe->lengths[probe->count] = at->length;
        probe->stub_offsets[probe->count++] = (uint8_t)(out - probe->stub);
        out = is_direct_call(at)
                  ? emit_to(emit_to(out, "\xff\x35", &words[1]), "\xe9", shim_pointer(at->target))
                  : shim_patch_move(out, at);
    }
    out = emit_to(out, "\xe9", after);
    count[AFTER_BRANCH - 1] = (uint8_t)(out - (count + AFTER_BRANCH));
    out = emit_to(out, "\x48\x8d\x0d", probe);  /* lea */
    out = emit_to(out, "\xff\x35", &words[0]);  /* push */
    out = emit_to(out, "\xff\x15", set->stubs); /* call */
    out = emit_to(out, "\x59\xe9", count + AT_POP);
    set->out = out + -(Word)out % sizeof(Word);
    set->count++;

    memcpy(probe->saved, probe->start, PROBE_JUMP_SIZE);
    Word target = set->bears_breakpoints ? shim_patch_bear_breakpoints(first, end, probe->stub)
                                         : (Word)probe->stub;
    probe->start[0] = JUMP;
    aim(probe->start + PROBE_JUMP_SIZE, shim_pointer(target));
    return probe;
}

void shim_probe_remove(Probe *probe)
{
    if (probe->is_removed ||
        !protect(probe->start, PROBE_JUMP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC))
        return;
    /* A callback of MPI's runs without the baton, and waits in `jmp .` if it comes meanwhile. */
    uint16_t head;
    memcpy(&head, probe->saved, sizeof head);
    __asm__ volatile("movw $0xfeeb, (%0)" : : "r"(probe->start) : "memory");
    memcpy(probe->start + sizeof head, probe->saved + sizeof head, PROBE_JUMP_SIZE - sizeof head);
    __asm__ volatile("movw %1, (%0)" : : "r"(probe->start), "r"(head) : "memory");
    protect(probe->start, PROBE_JUMP_SIZE, PROT_READ | PROT_EXEC);
    shim_valgrind(VALGRIND_FORGET_CODE, (Word)probe->start, PROBE_JUMP_SIZE);
    probe->is_removed = true;
}

static Probe *probe_at(const uint8_t *address)
{
    ProbeSet *set = sets;
    while (set && (address < set->stubs || address >= set->out))
        set = set->next;
    if (!set || !set->count)
        return NULL;
    size_t low = 0;
    for (size_t high = set->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(set->probes[middle].stub <= address ? &low : &high) = middle;
    }
    return &set->probes[low];
}

Probe *shim_probe_find_origin(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *address = shim_pointer((Word)registers[REG_RIP]);
    Probe *probe = probe_at(address);
    for (size_t i = 0, offset = 0; probe && i < probe->count; offset += probe->lengths[i++]) {
        const uint8_t *moved = probe->stub + probe->stub_offsets[i];
        Word into = (Word)address - ((Word)moved - sizeof counting);
        bool is_counting = offset == probe->site && into < sizeof counting;
        if (address != moved && !is_counting)
            continue;
        if (is_counting && into >= AFTER_PUSH && into < AFTER_POP) {
            registers[REG_RCX] = *(greg_t *)shim_pointer((Word)registers[REG_RSP]);
            registers[REG_RSP] += sizeof(Word);
        }
        registers[REG_RSP] += is_counting && into >= AT_PUSH ? RED_ZONE : 0;
        registers[REG_RIP] = (greg_t)(probe->start + offset);
        return probe;
    }
    return NULL;
}

#else

Probe *shim_probe_find_origin(ucontext_t *context)
{
    (void)context;
    return NULL;
}

void shim_probe_remove(Probe *probe)
{
    (void)probe;
}

#endif
