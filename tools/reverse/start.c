#include "tools/reverse/start.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/reverse/log.h"
#include "tools/reverse/processor.h"

static const uint8_t SYSCALL[] = {0x0f, 0x05};

static Elf64_auxv_t auxv[64];
static size_t auxv_count;

static _Noreturn void become_rank(const Launch *launch, const struct rlimit *descriptors)
{
    base_fatal_observer = NULL;
    for (size_t i = 0; i < launch->variables.count; i++) {
        char *variable = launch->variables.items[i];
        if (strchr(variable, '='))
            putenv(variable);
        else
            unsetenv(variable);
    }
    if (launch->directory && chdir(launch->directory) != 0)
        base_fatal("cannot enter %s: %s", launch->directory, strerror(errno));
    int input = launch->input ? open(launch->input, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0 || dup2(input, STDIN_FILENO) < 0)
        base_fatal("cannot open the rank's standard input: %s", strerror(errno));
    setrlimit(RLIMIT_NOFILE, descriptors);
    reverse_processor_unbind_self();
    personality((unsigned long)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        base_fatal("this system does not allow debugging: ptrace: %s", strerror(errno));
    execvp(launch->command.items[0], launch->command.items);
    base_fatal("cannot run %s: %s", launch->command.items[0], strerror(errno));
}

/* Without the vDSO, libc reads clocks by system calls. */
static void hide_vdso(Process *live)
{
    uint64_t address = live->registers.rsp + sizeof address;
    for (int lists = 0; lists < 2; address += sizeof address)
        lists += !reverse_process_word(live, address);
    reverse_process_read(live, address, auxv, sizeof auxv);
    for (auxv_count = 1; auxv[auxv_count - 1].a_type && auxv_count < COUNT_OF(auxv); auxv_count++)
        if (auxv[auxv_count - 1].a_type == AT_SYSINFO_EHDR)
            auxv[auxv_count - 1].a_type = AT_IGNORE;
    reverse_process_write(live, address, auxv, auxv_count * sizeof *auxv);
}

/* Until the page is there, the first instruction stands in for it. */
static void map_scratch(Process *live)
{
    uint64_t pc = live->scratch = live->registers.rip;
    uint64_t code = reverse_process_word(live, pc);
    reverse_process_write(live, pc, SYSCALL, sizeof SYSCALL);
    live->scratch = (uint64_t)INJECT(live, mmap, 0, PAGE_BYTES, PROT_READ | PROT_EXEC,
                                     MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    reverse_process_write(live, pc, &code, sizeof code);
    if (!reverse_process_write(live, live->scratch, SYSCALL, sizeof SYSCALL))
        base_fatal("cannot write to the rank's code; --no-reverse debugs without doing so");
}

static void prepare(Process *live)
{
    reverse_log_reset();
    reverse_processor_hold(live);
    hide_vdso(live);
    map_scratch(live);
    INJECT(live, prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

Process *reverse_start(const Launch *launch)
{
    /* The server has a descriptor for each checkpoint and for each mapped file. */
    static struct rlimit descriptors;
    if (!descriptors.rlim_max && getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    pid_t pid = fork();
    if (pid == 0)
        become_rank(launch, &descriptors);
    if (pid < 0)
        base_remark("cannot run %s: %s", launch->command.items[0], strerror(errno));
    if (pid < 0 || !WIFSTOPPED(reverse_process_wait(pid)))
        return NULL;
    ptrace(PTRACE_SETOPTIONS, pid, NULL,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
               PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC);
    Process *live = reverse_process_adopt(pid);
    prepare(live);
    return live;
}

void reverse_start_anew(Process *live)
{
    Process *fresh = reverse_process_adopt(live->pid);
    Process old = *live;
    *live = *fresh;
    *fresh = old;
    fresh->pid = 0;
    reverse_process_free(fresh);
    prepare(live);
}

void reverse_start_release(const Process *live, pid_t child)
{
    Process process = {.pid = child, .is_live = true, .running = child, .scratch = live->scratch};
    reverse_process_fetch(&process);
    INJECT(&process, prctl, PR_SET_TSC, PR_TSC_ENABLE);
    reverse_process_resume(&process, PTRACE_DETACH, 0);
}

const void *reverse_start_auxv(size_t *size)
{
    *size = auxv_count * sizeof *auxv;
    return auxv;
}

uint64_t reverse_start_auxv_value(uint64_t type)
{
    for (size_t i = 0; i < auxv_count; i++)
        if (auxv[i].a_type == type)
            return auxv[i].a_un.a_val;
    return 0;
}
