#include "libshim/os/syscalls.h"

#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/param.h>
#include <ucontext.h>

#include "libshim/core/modules.h"
#include "libshim/core/thread.h"

const SyscallRow shim_syscall_rows[SYSCALL_LIMIT] = {
#define GROUP(title, note)
#define FILE_CALL(name, action, when, roles)                                                       \
    [SYS_##name] = {#name, roles, shim_sys_file, when, ACTION_##action},
#define SYSCALL(name, handler, when, roles)                                                        \
    [SYS_##name] = {#name, roles, shim_sys_##handler, when, ACTION_NONE},
#include "libshim/os/syscalls.def"
};

_Atomic uint8_t shim_descriptor_marks[DESCRIPTOR_LIMIT];

/* By number: 0, WHEN_ALWAYS, or the marks that make a call worth looking at. The first is for the
 * handlers, and the second for the entry. */
static uint8_t in_force[SYSCALL_LIMIT];
SHARED uint8_t shim_syscall_filter[SYSCALL_LIMIT];
uint8_t shim_syscall_filter[SYSCALL_LIMIT];

void shim_syscalls_enable(unsigned when)
{
    for (int number = 0; number < SYSCALL_LIMIT; number++) {
        unsigned own = shim_syscall_rows[number].when;
        if (own <= WHEN_ALWAYS || own & when)
            in_force[number] = (uint8_t)MIN(own, WHEN_ALWAYS);
        shim_syscall_filter[number] |= in_force[number];
    }
}

void shim_syscalls_watch(int number)
{
    shim_syscall_filter[number] = WHEN_ALWAYS;
}

bool shim_syscall_dispatch(Syscall *call)
{
    if (UNLIKELY(shim_thread.has_baton) && shim_serial_make_syscall(call))
        return true;
    unsigned filter = (unsigned long)call->number < SYSCALL_LIMIT ? in_force[call->number] : 0;
    unsigned fd = (unsigned)call->args[0];
    if (filter != WHEN_ALWAYS && (fd >= DESCRIPTOR_LIMIT || !(shim_descriptor_marks[fd] & filter)))
        return false;
    int saved = errno;
    bool is_handled = shim_syscall_rows[call->number].handler(call);
    errno = saved;
    return is_handled;
}

bool shim_syscall_catch(const siginfo_t *info, void *context)
{
#if defined(__x86_64__)
    enum { CODE_SECCOMP = 1 };
    if (info->si_signo != SIGSYS || info->si_code != CODE_SECCOMP || info->si_errno != SYSCALL_TRAP)
        return false;
    greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
    Syscall call = {info->si_syscall,
                    {r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]},
                    info->si_call_addr,
                    -EPERM};
    shim_syscall_dispatch(&call);
    r[REG_RAX] = call.result;
    return true;
#else
    (void)info;
    (void)context;
    return false;
#endif
}

Word *shim_syscall_arg(Syscall *call, char role)
{
    const char *roles = shim_syscall_rows[call->number].roles;
    const char *found = strchr(roles, role);
    return found ? &call->args[found - roles] : NULL;
}

#if defined(__x86_64__)

#define EACH_VECTOR(instruction)                                                                   \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"

/* The kernel changes only %rax, %rcx and %r11. The first part is shim_syscall_dispatch's test
 * again, so that an ordinary read costs a dozen instructions. */
SHARED PatchEntry shim_syscall_entry;
/* clang-format off */
__asm__(".pushsection .text\n"
        ".type shim_syscall_entry, @function\n"
        "shim_syscall_entry:\n"
        PATCH_ENTRY_CFI
        "  cmp $512, %eax\n"
        "  jae 1f\n"
        "  lea shim_syscall_filter(%rip), %rcx\n"
        "  mov %eax, %r11d\n"
        "  movzbl (%rcx, %r11), %r11d\n"
        "  cmp $0xff, %r11d\n"
        "  je 2f\n"
        "  cmp $0x100000, %edi\n"
        "  jae 1f\n"
        "  mov %edi, %ecx\n"
        "  add 3f(%rip), %rcx\n"
        "  test %r11b, (%rcx)\n"
        "  jnz 2f\n"
        "1:xor %ecx, %ecx\n"
        "  ret\n"
        "2:push %rbp\n"
        "  .cfi_def_cfa_offset 152\n"
        "  .cfi_offset %rbp, -152\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  push %rax\n"     /* result */
        "  push 16(%rbp)\n" /* site */
        "  push %r9; push %r8; push %r10; push %rdx; push %rsi; push %rdi; push %rax\n"
        "  mov %rsp, %rdi\n"
        "  sub $256, %rsp\n"
        "  and $-16, %rsp\n"
        EACH_VECTOR("movaps %xmm\\n, 16 * \\n(%rsp)")
        "  call shim_syscall_dispatch\n"
        EACH_VECTOR("movaps 16 * \\n(%rsp), %xmm\\n")
        "  movzbl %al, %ecx\n"
        "  lea -72(%rbp), %rsp\n"
        "  pop %rax; pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9\n"
        "  test %ecx, %ecx\n"
        "  cmovnz -8(%rbp), %rax\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 144\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size shim_syscall_entry, . - shim_syscall_entry\n"
        ".section .data.rel.ro\n"
        ".balign 8\n"
        "3:.quad shim_descriptor_marks\n"
        ".popsection");
/* clang-format on */
_Static_assert(SYSCALL_LIMIT == 512 && DESCRIPTOR_LIMIT == 0x100000 && sizeof(Syscall) == 72,
               "the entry knows these");

/* How far before a `syscall` its number is looked for: as a constant, and in other forms. */
enum { CONSTANT_REACH = 128, OTHER_REACH = 40 };

/* Numbers up to this are in many registers for other reasons. */
enum { COMMON_CONSTANTS = 8 };

/* `mov $number, %e..`; the opcode for %eax is the first. */
static bool loads_number(const uint8_t *at, uint32_t *number)
{
    memcpy(number, at + 1, sizeof *number);
    return (at[0] & ~7) == 0xb8 && *number < SYSCALL_LIMIT;
}

/* `mov %rsi, %rax`, or from %rdi or the stack: a function such as `syscall`, which makes any call.
 */
static bool loads_argument(const uint8_t *at)
{
    return at[0] == 0x48 && ((at[1] == 0x89 && (at[2] | 8) == 0xf8) ||
                             (at[1] == 0x8b && at[2] == 0x44 && at[3] == 0x24));
}

/* Decoding all of libc would take milliseconds in every process. So this goes by the bytes of the
 * instructions that seem to set the number, and errs towards yes. */
static bool may_be_diverted(const uint8_t *start, const uint8_t *site)
{
    bool has_other_number = false;
    bool is_from_register = false;
    for (const uint8_t *at = site - 2; at >= start && site - at <= CONSTANT_REACH; at--) {
        uint32_t number;
        if (loads_number(at, &number)) {
            bool is_direct = at[0] == 0xb8;
            if (shim_syscall_rows[number].handler &&
                (is_direct || (is_from_register && number > COMMON_CONSTANTS)))
                return true;
            has_other_number |= is_direct;
        }
        if (has_other_number || site - at > OTHER_REACH)
            continue;
        bool is_zero = at[0] == 0x31 && at[1] == 0xc0; /* xor %eax, %eax */
        if (loads_argument(at) || (is_zero && shim_syscall_rows[0].handler))
            return true;
        is_from_register |= at[0] == 0x89 && (at[1] & 0xc7) == 0xc0;
    }
    return false;
}

static const uint8_t *find_site(const uint8_t *start, const uint8_t *from, const uint8_t *end)
{
    for (const uint8_t *at = from + 1; at < end && (at = memchr(at, 0x05, (size_t)(end - at)));
         at++)
        if (at[-1] == 0x0f && at + 2 < end && may_be_diverted(start, at - 1))
            return at - 1;
    return NULL;
}

static PatchEntry *entry_for(const uint8_t *instruction, size_t length)
{
    return length == 2 && instruction[0] == 0x0f && instruction[1] == 0x05 ? shim_syscall_entry
                                                                           : NULL;
}

/* A sanitizer makes its own system calls. Only the one that ends the process is the program's. */
static const uint8_t *find_exit(const uint8_t *start, const uint8_t *from, const uint8_t *end)
{
    static const uint8_t load[] = {0xb8, SYS_exit_group, 0, 0, 0};
    (void)start;
    for (const uint8_t *at = from; (at = memmem(at, (size_t)(end - at), load, sizeof load)); at++) {
        const uint8_t *site = memmem(at, (size_t)MIN(end - at, OTHER_REACH), "\x0f\x05", 2);
        if (site)
            return site;
    }
    return NULL;
}

/* Before glibc 2.34, libpthread has its own open, read and write. */
static int patch_if_libc(struct dl_phdr_info *module, size_t size, void *context)
{
    static const PatchKind kind = {find_site, entry_for, .may_decline = true};
    (void)size;
    PatchCount *total = context;
    const char *name = basename(module->dlpi_name);
    if (shim_module_contains(module, (Word)gnu_get_libc_version()) ||
        strncmp(name, "ld-linux", strlen("ld-linux")) == 0 ||
        strcmp(name, "libpthread.so.0") == 0) {
        PatchCount count = shim_patch_module(module, &kind);
        total->patched += count.patched;
        total->refused += count.refused;
    } else if (!*name) {
        /* Rust's standard tools have `syscall` instructions of their own. */
        shim_patch_module(module, &kind);
    } else if (fnmatch("lib*san[.-]*", name, 0) == 0 || fnmatch("libclang_rt.*", name, 0) == 0) {
        shim_patch_module(module, &(PatchKind){find_exit, entry_for, .may_decline = true});
    }
    return 0;
}

PatchCount shim_syscalls_divert(void)
{
    PatchCount total = {0};
    shim_syscalls_enable(0);
    shim_patch_prepare();
    dl_iterate_phdr(patch_if_libc, &total);
    return total;
}

#else

PatchCount shim_syscalls_divert(void)
{
    return (PatchCount){0};
}

#endif
