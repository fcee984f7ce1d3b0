#include "libshim/core/stack.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/scratch.h"
#include "libbase/spare.h"
#include "libbase/support.h"
#include "libshim/core/valgrind.h"

#if defined(__x86_64__)

/* A signal handler of the program's may come to run on it. Only used pages cost anything. */
enum { STACK_SIZE = 1 << 20 };

static char *_Atomic spare_stacks[8];

SHARED void shim_stack_switch(void *argument, void (*work)(void *), void *top);
__asm__(".pushsection .text\n"
        ".type shim_stack_switch, @function\n"
        "shim_stack_switch:\n"
        "  .cfi_startproc\n"
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  mov %rdx, %rsp\n"
        "  call *%rsi\n"
        "  mov %rbp, %rsp\n"
        "  pop %rbp\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size shim_stack_switch, . - shim_stack_switch\n"
        ".popsection");

static char *take(void)
{
    for (size_t i = 0; i < COUNT_OF(spare_stacks); i++) {
        char *stack = spare_stacks[i] ? atomic_exchange(&spare_stacks[i], NULL) : NULL;
        if (stack)
            return stack;
    }
    char *stack = base_spare_pages(STACK_SIZE);
    if (!stack)
        return NULL;
    mprotect(stack, (size_t)getpagesize(), PROT_NONE);
    shim_valgrind(VALGRIND_REGISTER_STACK, (Word)stack, (Word)stack + STACK_SIZE);
    return stack;
}

void shim_stack_run(void (*work)(void *), void *argument)
{
    char *stack = take();
    /* The work may be to say that there is no memory. */
    if (!stack) {
        work(argument);
        return;
    }
    shim_stack_switch(argument, work, stack + STACK_SIZE - 16);
    for (size_t i = 0; i < COUNT_OF(spare_stacks); i++)
        if (atomic_compare_exchange_strong(&spare_stacks[i], &(char *){0}, stack))
            return;
    munmap(stack, STACK_SIZE);
}

#else

void shim_stack_run(void (*work)(void *), void *argument)
{
    work(argument);
}

#endif

void base_run_bulky(void (*work)(void *), void *argument)
{
    shim_stack_run(work, argument);
}
