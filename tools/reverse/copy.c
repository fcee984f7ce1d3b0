#include "tools/reverse/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/reverse/instruction.h"
#include "tools/reverse/log.h"
#include "tools/reverse/processor.h"
#include "tools/reverse/syscalls.h"

/* Places in the scratch page. */
enum { SCRATCH_TIMER = 64, SCRATCH_PATH = 256 };

static bool map(Process *copy, const MapCall *call)
{
    uint64_t arguments[6];
    memcpy(arguments, call->arguments, sizeof arguments);
    if (call->file >= 0) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), call->file);
        reverse_process_write(copy, copy->scratch + SCRATCH_PATH, path, sizeof path);
        arguments[4] = (uint64_t)INJECT(copy, open, copy->scratch + SCRATCH_PATH, O_RDONLY);
    }
    uint64_t result = (uint64_t)reverse_process_call(copy, (long)call->number, arguments);
    if (call->file >= 0)
        INJECT(copy, close, arguments[4]);
    if (call->changes_code)
        reverse_process_forget_code(copy);
    return result == call->result || call->number == SYS_madvise;
}

static bool apply(Process *copy, const Effect *effect, const void *data)
{
    Thread *thread;
    switch ((EffectKind)effect->kind) {
    case EFFECT_WRITE:
        reverse_process_write(copy, effect->number, data, effect->size);
        break;
    case EFFECT_MAP:
        return map(copy, data);
    case EFFECT_BIRTH:
        thread = reverse_process_add_thread(copy, (pid_t)effect->number);
        memcpy(&thread->registers, data, sizeof thread->registers);
        reverse_process_get_vectors(copy, &thread->vectors);
        break;
    case EFFECT_LEAVE:
        reverse_process_save_thread(copy);
        reverse_process_thread(copy, copy->running)->in_kernel = true;
        if (effect->number)
            reverse_process_remove_thread(copy, copy->running);
        break;
    case EFFECT_ENTER:
        reverse_process_load_thread(copy, (pid_t)effect->number);
        break;
    case EFFECT_PROCESSOR:
        reverse_processor_bind(copy->pid, (int)effect->number);
        break;
    case EFFECT_VECTORS:
        reverse_process_set_vectors(copy, data);
        break;
    case EFFECT_REGISTERS:
        memcpy(&copy->registers, data, sizeof copy->registers);
        copy->is_dirty = true;
    }
    return true;
}

/* A function that the user calls in the past may allocate and print, but change nothing outside. */
static long make_diverted_call(Process *copy)
{
    const Registers call = copy->registers;
    uint64_t arguments[6];
    for (int i = 0; i < 6; i++)
        arguments[i] = reverse_argument(&call, i);
    SyscallKind kind = reverse_syscall_kind(&call);
    if (kind == SYSCALL_MAPS || kind == SYSCALL_HARMLESS)
        return reverse_process_call(copy, (long)call.orig_rax, arguments);
    if (call.orig_rax != SYS_write || (call.rdi != STDOUT_FILENO && call.rdi != STDERR_FILENO))
        return -EPERM;
    char text[PAGE_BYTES];
    size_t size = reverse_process_read(copy, call.rsi, text, MIN(call.rdx, sizeof text));
    return base_write_all((int)call.rdi, text, size) ? (long)size : -EIO;
}

/* `length` is that of the instruction, if it has not been passed yet. */
static Trap take_event(Process *copy, uint64_t length)
{
    if (!copy->is_diverted)
        return reverse_log_replay(copy, apply) ? TRAP_EVENT : TRAP_LOST;
    copy->registers.rax = length ? 0 : (uint64_t)make_diverted_call(copy);
    reverse_process_set_pc(copy, copy->registers.rip + length);
    return TRAP_EVENT;
}

static uint8_t *put(uint8_t *at, const char *code, size_t size, uint64_t word)
{
    memcpy(at, code, size);
    memcpy(at + size, &word, sizeof word);
    return at + size + sizeof word;
}

/* The server could not stop the copy within microseconds, least of all on a busy machine. So the
 * copy sets a timer itself, and jumps to where it was. This leaves it in that call. */
static void set_alarm(Process *copy, uint64_t nanoseconds)
{
    Registers *registers = &copy->registers;
    uint64_t microseconds = MAX(nanoseconds / 1000, 1);
    struct {
        struct itimerval timer;
        uint8_t code[96];
    } stub = {.timer.it_value = {(time_t)(microseconds / 1000000), microseconds % 1000000}};
    uint8_t *at = put(stub.code, "\x0f\x05\x48\xb8", 4, registers->rax); /* syscall; movabs */
    at = put(at, "\x48\xbf", 2, registers->rdi);
    at = put(at, "\x48\xbe", 2, registers->rsi);
    at = put(at, "\x48\xba", 2, registers->rdx);
    at = put(at, "\x48\xb9", 2, registers->rcx);
    at = put(at, "\x49\xbb", 2, registers->r11);
    put(at, "\xff\x25\0\0\0\0", 6, registers->rip); /* jmp *0(%rip) */
    reverse_process_write(copy, copy->scratch + SCRATCH_TIMER, &stub, sizeof stub);
    registers->rax = SYS_setitimer;
    registers->rdi = ITIMER_REAL;
    registers->rsi = copy->scratch + SCRATCH_TIMER;
    registers->rdx = 0;
    reverse_process_set_pc(copy, registers->rsi + sizeof stub.timer);
    reverse_process_run_to_syscall(copy);
}

static int await(const Process *copy, const Resume *resume)
{
    int status;
    while (waitpid(copy->pid, &status, __WALL) < 0) {
        if (errno != EINTR)
            return SIGKILL;
        if (resume->is_due(resume->context) && !resume->step)
            kill(copy->pid, SIGSTOP);
    }
    return status;
}

Trap reverse_copy_resume(Process *copy, Resume *resume)
{
    Registers before = copy->registers;
    bool steps =
        resume->step && reverse_instruction_at(copy, before.rip).kind != INSTRUCTION_SYSCALL;
    if (resume->alarm)
        set_alarm(copy, resume->alarm);
    reverse_process_resume(copy, steps ? PTRACE_SINGLESTEP : PTRACE_SYSEMU, 0);
    int status = await(copy, resume);
    if (!WIFSTOPPED(status)) {
        copy->pid = 0;
        return TRAP_LOST;
    }
    reverse_process_fetch(copy);
    if (WSTOPSIG(status) == (SIGTRAP | 0x80)) {
        copy->is_emulated = true;
        return take_event(copy, 0);
    }
    if (copy->registers.rip - copy->scratch < PAGE_BYTES) {
        copy->registers = before;
        copy->is_dirty = true;
        resume->alarm += resume->alarm / 4 + 500;
        return reverse_copy_resume(copy, resume);
    }
    ptrace(PTRACE_GETSIGINFO, copy->pid, NULL, &resume->signal);
    Trap trap = reverse_trap_of(&resume->signal);
    if (trap == TRAP_FAULT && resume->signal.si_signo == SIGSEGV) {
        Instruction instruction = reverse_instruction_at(copy, copy->registers.rip);
        if (instruction.kind == INSTRUCTION_CYCLES)
            return take_event(copy, instruction.length);
    }
    return trap == TRAP_SIGNAL ? TRAP_TICK : trap;
}
