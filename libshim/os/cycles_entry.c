/* Stands in for rdtsc and rdtscp, in the middle of code that expects no other register to change.
 *
 * Saving the whole vector state takes longer than all the rest of a read. mpirr's own code uses
 * only the SSE registers, so most reads save those, and the others are saved before libc is called.
 */
#include "libshim/os/cycles.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <stdlib.h>

#include "libshim/core/delivery.h"
#include "libshim/core/stack.h"
#include "libshim/os/clock.h"

/* Compiled in these ways, mpirr's code may itself use wider registers or call libc. */
#if defined(__AVX__) || defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
#define TRY_QUICKLY "0"
#else
#define TRY_QUICKLY "1"
#endif

/* What the instruction gave, and then what the program is to get. */
typedef struct {
    uint64_t count;
    int64_t processor; /* negative for rdtsc */
} CycleRead;

SHARED bool shim_cycles_read_quickly(CycleRead *read);
SHARED void shim_cycles_read(CycleRead *read);
SHARED bool shim_cycles_use_xsave;
bool shim_cycles_use_xsave;

/* rdtsc repeats the latest, which takes no room in the record. */
static _Thread_local int64_t latest_processor;

static inline bool is_wanted(void)
{
    return !shim_thread.call && !shim_thread.in_clock &&
           !atomic_load_explicit(&shim_clock_is_off, memory_order_relaxed);
}

static inline int64_t processor_of(const CycleRead *read)
{
    if (read->processor >= 0)
        latest_processor = read->processor;
    return latest_processor;
}

bool shim_cycles_read_quickly(CycleRead *read)
{
    if (!is_wanted())
        return true;
    if (UNLIKELY(!shim_thread.is_named))
        return shim_thread.is_known;
    if (UNLIKELY(shim_thread.has_signals || shim_thread.in_handler))
        return false;
    shim_thread.in_clock = true;
    atomic_signal_fence(memory_order_seq_cst);
    bool is_done = shim_side_read_cycles_quickly((int64_t)read->count, processor_of(read));
    if (is_done)
        shim_delivery_count_event();
    atomic_signal_fence(memory_order_seq_cst);
    shim_thread.in_clock = false;
    return is_done;
}

static void submit(void *context)
{
    CycleRead *read = context;
    Reading reading = {.fields = {(int64_t)read->count, processor_of(read)}};
    shim_clock_submit(SOURCE_CYCLES, 0, &reading, NULL);
    read->count = (uint64_t)reading.fields[CYCLES_COUNT];
    if (read->processor >= 0)
        read->processor = (uint32_t)reading.fields[CYCLES_PROCESSOR];
}

void shim_cycles_read(CycleRead *read)
{
    if (is_wanted() && shim_thread_is_named())
        shim_stack_run(submit, read);
}

/* gdb cannot record xsave. For that reason `mpirr debug --reverse` keeps libc to the SSE registers,
 * and then there is nothing more to save. */
void shim_cycles_entry_prepare(void)
{
    unsigned unused;
    unsigned features = 0;
    const char *tunables = getenv("GLIBC_TUNABLES");
    bool is_plain = tunables && strstr(tunables, "-AVX,-AVX2,-AVX512F,-AVX512VL,") &&
                    strstr(tunables, "-XSAVE,");
    __get_cpuid(1, &unused, &unused, &features, &unused);
    shim_cycles_use_xsave = features & bit_OSXSAVE && !is_plain;
}

/* Below %rbp are the flags, the registers from %rcx at -16 to %r11 at -64, and a CycleRead at -80.
 * The mask for xsave is x87, SSE, AVX, AVX-512 and APX, which end within 2688 bytes. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".macro each_vector direction\n"
        "  .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    .ifc \\direction, save\n"
        "      movaps %xmm\\n, 16 * \\n(%rsp)\n"
        "    .else\n"
        "      movaps 16 * \\n(%rsp), %xmm\\n\n"
        "    .endif\n"
        "  .endr\n"
        ".endm\n"
        ".macro wide_state instruction\n"
        "  cmpb $0, shim_cycles_use_xsave(%rip)\n"
        "  je 9f\n"
        "  mov $0x800e7, %eax\n"
        "  xor %edx, %edx\n"
        "  \\instruction (%rsp)\n"
        "9:\n"
        ".endm\n"
        ".macro cycles_entry name, instruction\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        PATCH_ENTRY_CFI
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 152\n"
        "  .cfi_offset %rbp, -152\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  pushf\n"
        "  push %rcx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11\n"
        "  mov $-1, %rcx\n"
        "  \\instruction\n"
        "  shl $32, %rdx\n"
        "  or %rdx, %rax\n"
        "  push %rcx; push %rax\n"
        "  testb $4, -7(%rbp)\n" /* the direction flag */
        "  jz 1f\n"
        "  cld\n"
        "1:sub $256, %rsp\n"
        "  and $-64, %rsp\n"
        "  each_vector save\n"
        ".if " TRY_QUICKLY "\n"
        "  lea -80(%rbp), %rdi\n"
        "  call shim_cycles_read_quickly\n"
        "  test %al, %al\n"
        "  jnz 2f\n"
        ".endif\n"
        "  sub $2688, %rsp\n"
        "  .irp n,0,1,2,3,4,5,6,7\n"
        "    movq $0, 512 + 8 * \\n(%rsp)\n"
        "  .endr\n"
        "  wide_state xsave64\n"
        "  lea -80(%rbp), %rdi\n"
        "  call shim_cycles_read\n"
        "  wide_state xrstor64\n"
        "  add $2688, %rsp\n"
        "2:each_vector restore\n"
        "  testb $4, -7(%rbp)\n" /* popf is slow, and would bring back a debugger's trap flag */
        "  jz 3f\n"
        "  std\n"
        "3:cmpb $0, shim_cycles_use_xsave(%rip)\n" /* gdb cannot record sahf either */
        "  jne 4f\n"
        "  andb $0xfe, -7(%rbp); push -8(%rbp); popf\n"
        "  jmp 5f\n"
        "4:mov -7(%rbp), %al; and $8, %al; add $0x78, %al\n" /* the overflow flag */
        "  mov -8(%rbp), %ah; sahf\n"
        "5:\n"
        "  mov -80(%rbp), %eax\n"
        "  mov -76(%rbp), %edx\n"
        "  lea -64(%rbp), %rsp\n"
        "  pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rcx\n"
        ".ifc \\instruction, rdtscp\n"
        "  mov -72(%rbp), %ecx\n"
        ".endif\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 144\n"
        "  .cfi_restore %rbp\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        "cycles_entry shim_cycles_rdtsc_entry, rdtsc\n"
        "cycles_entry shim_cycles_rdtscp_entry, rdtscp\n"
        ".popsection");
/* clang-format on */

#endif
