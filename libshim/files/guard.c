#include "libshim/files/guard.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "libshim/core/stack.h"
#include "libshim/core/valgrind.h"
#include "libshim/files/state.h"
#include "libshim/os/hooks.h"
#include "libshim/os/syscalls.h"

enum { MOST_RULES = 192 };

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field, skip)                                                                          \
    ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,                                        \
                                  offsetof(struct seccomp_data, field) + (skip)))
#define TEST(how, value, yes, no)                                                                  \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | (how) | BPF_K, value, yes, no))
#define RETURN(verdict) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict))
#define ALLOW RETURN(SECCOMP_RET_ALLOW)
#define TRAP RETURN(SECCOMP_RET_TRAP | SYSCALL_TRAP)

typedef struct {
    struct sock_filter rules[MOST_RULES];
    unsigned short count;
} Filter;

static void add(Filter *filter, struct sock_filter rule)
{
    filter->rules[filter->count++] = rule;
}

static void add_row(Filter *filter, uint32_t number, const SyscallRow *row)
{
    const char *flags = row->action == ACTION_OPEN ? strchr(row->roles, 'o') : NULL;
    if (flags) {
        add(filter, TEST(BPF_JEQ, number, 0, 4));
        add(filter, LOAD(args, (uint32_t)(flags - row->roles) * sizeof(uint64_t)));
        add(filter, TEST(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, 0, 1));
        add(filter, TRAP);
        add(filter, ALLOW);
    } else if (row->action >= ACTION_OPEN) {
        add(filter, TEST(BPF_JEQ, number, 0, 1));
        add(filter, row->action == ACTION_UNSUPPORTED ? RETURN(SECCOMP_RET_ERRNO | ENOSYS) : TRAP);
    }
}

static void build(Filter *filter)
{
    filter->count = 0;
    add(filter, LOAD(arch, 0));
    add(filter, TEST(BPF_JEQ, ARCHITECTURE, 1, 0));
    add(filter, RETURN(SECCOMP_RET_TRAP));
    add(filter, LOAD(args[5], 0));
    add(filter, TEST(BPF_JEQ, (uint32_t)KERNEL_PASS, 0, 3));
    add(filter, LOAD(args[5], sizeof(uint32_t)));
    add(filter, TEST(BPF_JEQ, (uint32_t)(KERNEL_PASS >> 32), 0, 1));
    add(filter, ALLOW);
    add(filter, LOAD(nr, 0));
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++)
        add_row(filter, number, &shim_syscall_rows[number]);
    add(filter, ALLOW);
}

static void confine(void *result)
{
    Filter filter;
    build(&filter);
    struct sock_fprog program = {filter.count, filter.rules};
    KERNEL(prctl, PR_SET_NO_NEW_PRIVS, 1);
    long error = KERNEL(seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
    if (error)
        shim_files_report("this system allows no seccomp filter (%s), so a change to a file that "
                          "bypasses libc cannot be refused",
                          strerror((int)-error));
    *(bool *)result = !error;
}

/* The filter would kill valgrind for its own files. */
bool shim_guard_confine(void)
{
    bool is_confined = shim_files.is_guarded || shim_valgrind(VALGRIND_IS_RUNNING, 0, 0);
    if (!is_confined)
        shim_stack_run(confine, &is_confined);
    return is_confined;
}

void shim_guard_rank(void)
{
    if (shim_files_are_private())
        shim_guard_confine();
    shim_files.is_guarded = true;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    if (shim_syscall_catch(info, context))
        return;
    HOOK_REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    HOOK_REAL(raise)(number);
}

void shim_guard_start(void)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_NODEFER};
    HOOK_REAL(sigaction)(SIGSYS, &action, NULL);
}

static void report_death(void *unused)
{
    (void)unused;
    shim_files_report(
        "a process of the job tried to change a file in a way that cannot be redirected, and was "
        "stopped\n"
        "  It is probably linked statically. --in-place lets it change the real files.");
}

bool shim_sys_wait(Syscall *call)
{
    int own = 0;
    int *status = call->args[1] ? shim_pointer(call->args[1]) : &own;
    call->result = KERNEL(wait4, call->args[0], status, call->args[2], call->args[3]);
    if (call->result > 0 && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGSYS)
        shim_stack_run(report_death, NULL);
    return true;
}
