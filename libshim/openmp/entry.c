/* Where calls to an OpenMP runtime arrive. Some take any number of arguments, or floating-point
 * ones, so C cannot pass them on. */
#include "libshim/core/serial.h"
#include "libshim/openmp/call.h"

Word shim_openmp_dispatch(OpenmpCall *call)
{
    if (UNLIKELY(!shim.is_serial_decided))
        shim_serial_decide();
    if (LIKELY(!shim_serial_leave(false)))
        return call->symbol->handler(call);
    Word result = call->symbol->handler(call);
    shim_serial_take();
    return result;
}

void shim_openmp_run_program(void *function, const Word *args, size_t count)
{
    bool has_entered = shim_serial_enter();
    shim_openmp_invoke_many(function, args, count);
    if (has_entered)
        shim_serial_leave(true);
}

#if defined(__x86_64__)

/* clang-format off */
__asm__(".pushsection .text\n"
        ".macro openmp_function name\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        "  .cfi_startproc\n"
        ".endm\n"
        ".macro openmp_frame\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        ".endm\n"
        ".macro openmp_leave name\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"

        /* The return address moves down, so that the registers can join the other arguments. */
        "openmp_function shim_openmp_entry\n"
        "  pop %r10\n"
        "  .cfi_def_cfa_offset 0\n"
        "  .cfi_register %rip, %r10\n"
        "  .irp r,r9,r8,rcx,rdx,rsi,rdi,r10,r11\n"
        "    push %\\r\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "  .endr\n"
        "  .cfi_offset %rip, -56\n"
        "  mov %rsp, %rdi\n"
        "  call shim_openmp_dispatch\n"
        "  mov 8(%rsp), %r10\n"
        "  mov %r10, 56(%rsp)\n"
        "  add $56, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  .cfi_offset %rip, -8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size shim_openmp_entry, . - shim_openmp_entry\n"

        /* No such function has more than eight words of arguments on the stack. */
        "openmp_function shim_openmp_atomic_entry\n"
        "  openmp_frame\n"
        "  sub $64, %rsp\n"
        "  .irp n,0,1,2,3\n"
        "    movaps %xmm\\n, 16 * \\n(%rsp)\n"
        "  .endr\n"
        "  push %r9; push %r8; push %rcx; push %rdx; push %rsi; push %rdi; push 8(%rbp); push %r11\n"
        "  mov %rsp, %rdi\n"
        "  call *8(%r11)\n"
        "  pop %r11; pop %rax; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %r8; pop %r9\n"
        "  .irp n,0,1,2,3\n"
        "    movaps 16 * \\n(%rsp), %xmm\\n\n"
        "  .endr\n"
        "  .irp n,7,6,5,4,3,2,1,0\n"
        "    push 16 + 8 * \\n(%rbp)\n"
        "  .endr\n"
        "  call *16(%r11)\n"
        "  mov shim_openmp_held@gottpoff(%rip), %r11\n"
        "  mov %fs:(%r11), %rcx\n"
        "  jrcxz 1f\n"
        "  movq $0, %fs:(%r11)\n"
        "  movl $0, (%rcx)\n"
        "1:openmp_leave shim_openmp_atomic_entry\n"

        "openmp_function shim_openmp_invoke_many\n"
        "  openmp_frame\n"
        "  mov %rdi, %r11\n"
        "  mov %rsi, %r10\n"
        "  test $1, %dl\n"
        "  jz 2f\n"
        "  push %rax\n"
        "  jmp 2f\n"
        "1:dec %rdx\n"
        "  push (%r10,%rdx,8)\n"
        "2:cmp $6, %rdx\n"
        "  ja 1b\n"
        "  mov (%r10), %rdi; mov 8(%r10), %rsi; mov 16(%r10), %rdx\n"
        "  mov 24(%r10), %rcx; mov 32(%r10), %r8; mov 40(%r10), %r9\n"
        "  xor %eax, %eax\n"
        "  call *%r11\n"
        "  openmp_leave shim_openmp_invoke_many\n"
        ".globl shim_openmp_code_end\n"
        ".hidden shim_openmp_code_end\n"
        "shim_openmp_code_end:\n"
        ".popsection");
/* clang-format on */

#else

/* No runtime is hooked here, so no handler runs. */
Word shim_openmp_invoke_many(void *function, const Word *args, size_t count)
{
    (void)function, (void)args, (void)count;
    base_fatal("OpenMP is recorded only on x86-64");
}

#endif
