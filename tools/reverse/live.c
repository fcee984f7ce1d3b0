#include "tools/reverse/live.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include "libbase/process.h"
#include "tools/reverse/instruction.h"
#include "tools/reverse/log.h"
#include "tools/reverse/processor.h"
#include "tools/reverse/start.h"
#include "tools/reverse/syscalls.h"
#include "tools/reverse/tick.h"
#include "tools/util/process.h"

enum { SYSCALL_STOP = SIGTRAP | 0x80 };

/* In ticks: how long a system call keeps other threads waiting, and how long a thread does. */
enum { PATIENCE = 2, SLICE = 10 };

/* How the kernel tells itself that a signal has cut a call short. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

static struct {
    bool has_ended;
    int status;
    pid_t newborn;         /* a task that has stopped before its parent has told of it */
    uint64_t restarting;   /* the signals whose handlers have SA_RESTART */
    uint64_t slice_begins; /* the tick at which the running thread was chosen */
} kernel;

/* Notes one wait status. False at a tick, or if there is none and `flags` has WNOHANG. */
static bool collect(Process *live, int flags)
{
    int status;
    pid_t task = waitpid(-1, &status, __WALL | flags);
    Thread *thread = task > 0 ? reverse_process_thread(live, task) : NULL;
    if (task == live->pid && !WIFSTOPPED(status)) {
        kernel.has_ended = true;
        kernel.status = status;
    } else if (thread) {
        thread->has_status = true;
        thread->status = status;
    } else if (task > 0 && WIFSTOPPED(status)) {
        kernel.newborn = task;
    }
    reverse_tick_count();
    return task > 0;
}

static Trap finish(Process *live)
{
    while (!kernel.has_ended)
        collect(live, 0);
    kernel.has_ended = false;
    live->pid = 0;
    return TRAP_EXIT;
}

int reverse_live_status(void)
{
    return kernel.status;
}

static void interrupt(const Process *live, pid_t task)
{
    syscall(SYS_tgkill, live->pid, task, SIGSTOP);
}

/* The running thread's next status, which is no stop if the rank has ended. */
static int await(Process *live, const Resume *resume)
{
    Thread *thread = reverse_process_thread(live, live->running);
    while (!thread->has_status && !kernel.has_ended)
        if (!collect(live, 0) && resume && resume->is_due(resume->context))
            interrupt(live, live->running);
    thread->has_status = false;
    return kernel.has_ended ? kernel.status : thread->status;
}

static pid_t await_newborn(const Process *live)
{
    unsigned long task = 0;
    ptrace(PTRACE_GETEVENTMSG, live->running, NULL, &task);
    if (kernel.newborn != (pid_t)task)
        reverse_process_wait((pid_t)task);
    kernel.newborn = 0;
    return (pid_t)task;
}

static uint64_t signal_set(const Process *live, const char *name)
{
    return base_process_figure(reverse_process_task(live), "status", name, 16);
}

/* Does now what the kernel would do on the way back to the program, so that the thread is between
 * two instructions like any other. */
static void settle_restart(Process *live, uint64_t number)
{
    Registers *registers = &live->registers;
    uint64_t error = -registers->rax;
    if (error < ERESTARTSYS || error > ERESTART_RESTARTBLOCK || number == SYS_rt_sigreturn)
        return;
    uint64_t handled = (signal_set(live, "SigPnd") | signal_set(live, "ShdPnd")) &
                       signal_set(live, "SigCgt") & ~signal_set(live, "SigBlk");
    if (error != ERESTARTNOINTR && handled & ~(error == ERESTARTSYS ? kernel.restarting : 0)) {
        registers->rax = (uint64_t)-EINTR;
    } else {
        registers->rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : number;
        registers->rip -= SYSCALL_BYTES;
    }
    live->is_dirty = true;
}

/* Code has the server's traps in it, and is never what a call fills. A stack may be executable. */
static void log_output(uint64_t address, uint64_t size, void *live)
{
    const Mapping *code = reverse_process_find_code(live, address, 1);
    if (address >= PAGE_BYTES && (!code || code->writable))
        reverse_log_add_memory(live, address, size);
}

/* The running thread is back from the kernel. */
static void complete(Process *live, Thread *thread)
{
    const Registers *call = &thread->registers;
    thread->in_kernel = thread->has_status = false;
    reverse_process_fetch(live);
    uint64_t result = live->registers.rax;
    reverse_syscall_outputs(live, call, result, log_output, live);
    if (reverse_syscall_kind(call) == SYSCALL_MAPS && !reverse_is_error(result))
        reverse_syscall_log_map(live, call, result);
    if (reverse_syscall_kind(call) == SYSCALL_AFFINITY)
        reverse_log_add(EFFECT_PROCESSOR, (uint64_t)reverse_processor_hold(live), NULL, 0);
    if (call->orig_rax == SYS_rt_sigaction && result == 0 && call->rsi) {
        bool restarts = reverse_process_word(live, call->rsi + sizeof(uint64_t)) & SA_RESTART;
        kernel.restarting = (kernel.restarting & ~BIT(call->rdi)) | (restarts ? BIT(call->rdi) : 0);
    } else if (call->orig_rax == SYS_rt_sigreturn) {
        reverse_process_get_vectors(live, &thread->vectors);
        reverse_log_add(EFFECT_VECTORS, 0, &thread->vectors, sizeof thread->vectors);
    }
    settle_restart(live, call->orig_rax);
}

/* The next thread after the running one that can run, or NULL. */
static Thread *other_ready(Process *live)
{
    while (live->thread_count > 1 && collect(live, WNOHANG))
        ;
    Thread *self = reverse_process_thread(live, live->running);
    size_t first = self ? (size_t)(self - live->threads) : 0;
    for (size_t i = 0; i < live->thread_count; i++) {
        Thread *thread = &live->threads[(first + i) % live->thread_count];
        if (thread != self &&
            (!thread->in_kernel || (thread->has_status && WIFSTOPPED(thread->status))))
            return thread;
    }
    return NULL;
}

static void enter(Process *live, Thread *thread)
{
    live->running = thread->id;
    kernel.slice_begins = reverse_tick_count();
    reverse_log_add(EFFECT_ENTER, (uint64_t)thread->id, NULL, 0);
    if (thread->in_kernel) {
        complete(live, thread);
    } else {
        live->registers = thread->registers;
        live->is_dirty = true;
    }
}

/* The running thread is in the kernel, or has ended. Waits until one can run. */
static Trap schedule(Process *live, bool yields)
{
    Thread *self = reverse_process_thread(live, live->running);
    uint64_t began = reverse_tick_count();
    for (bool is_woken = false; !kernel.has_ended; collect(live, 0)) {
        bool gives_way = !self || yields || reverse_tick_count() >= began + PATIENCE;
        Thread *other = gives_way ? other_ready(live) : NULL;
        if (other) {
            if (self)
                reverse_log_add(EFFECT_LEAVE, false, NULL, 0);
            enter(live, other);
        } else if (self && self->has_status && WIFSTOPPED(self->status)) {
            complete(live, self);
        } else {
            if (!is_woken && (is_woken = reverse_tick_is_interrupted()))
                interrupt(live, (self ? self : live->threads)->id);
            continue;
        }
        reverse_log_end(live);
        return TRAP_EVENT;
    }
    return finish(live);
}

static void note_birth(Process *live, const Registers *call)
{
    pid_t id = await_newborn(live);
    Thread *child = reverse_process_add_thread(live, id);
    ptrace(PTRACE_GETREGS, id, NULL, &child->registers);
    reverse_process_get_vectors(live, &child->vectors);
    child->affinity = reverse_process_thread(live, live->running)->affinity;
    child->cleared_at_exit = call->rdi & CLONE_CHILD_CLEARTID ? call->r10 : 0;
    reverse_log_add(EFFECT_BIRTH, (uint64_t)id, &child->registers, sizeof child->registers);
}

/* The kernel reports the first thread's end only after all others'. */
static void note_end(Process *live)
{
    Thread *self = reverse_process_thread(live, live->running);
    while (!self->has_status && !kernel.has_ended &&
           (self->id != live->pid || tool_process_is_alive(self->id)))
        collect(live, 0);
    reverse_log_add_memory(live, self->cleared_at_exit, sizeof(pid_t));
    reverse_log_add(EFFECT_LEAVE, true, NULL, 0);
    reverse_process_remove_thread(live, self->id);
}

/* Takes the thread back to before its call. */
static Trap stop_at_barrier(Process *live)
{
    Registers before = live->registers;
    before.rax = before.orig_rax;
    before.rip -= SYSCALL_BYTES;
    live->is_dirty = true;
    reverse_process_resume(live, PTRACE_SYSCALL, 0);
    if (!WIFSTOPPED(await(live, NULL)))
        return finish(live);
    live->registers = before;
    live->is_dirty = true;
    return TRAP_BARRIER;
}

static Trap make_call(Process *live)
{
    Registers call = live->registers;
    SyscallKind kind = reverse_syscall_kind(&call);
    if (kind == SYSCALL_BARRIER || (call.orig_rax == SYS_exit && live->thread_count == 1))
        return stop_at_barrier(live);
    reverse_log_begin(live);
    Thread *self = reverse_process_thread(live, live->running);
    self->registers = call;
    self->in_kernel = true;
    if (call.orig_rax == SYS_set_tid_address)
        self->cleared_at_exit = call.rdi;
    if (live->thread_count > 1)
        reverse_process_get_vectors(live, &self->vectors);
    if (kind == SYSCALL_AFFINITY)
        reverse_processor_release(live);
    live->is_dirty = kind == SYSCALL_DENIED;
    reverse_process_resume(live, PTRACE_SYSCALL, 0);
    if (call.orig_rax == SYS_exit) {
        note_end(live);
    } else if (kind == SYSCALL_MAPS || kind == SYSCALL_THREAD || kind == SYSCALL_AFFINITY) {
        int status;
        for (; (status = await(live, NULL)) >> 16; reverse_process_resume(live, PTRACE_SYSCALL, 0))
            note_birth(live, &call);
        if (!WIFSTOPPED(status))
            return finish(live);
        complete(live, reverse_process_thread(live, live->running));
        reverse_log_end(live);
        return TRAP_EVENT;
    }
    return schedule(live,
                    kind == SYSCALL_WAITS || reverse_tick_count() >= kernel.slice_begins + SLICE);
}

static Trap read_cycles(Process *live, const Instruction *instruction)
{
    reverse_log_begin(live);
    uint64_t cycles = __rdtsc();
    live->registers.rax = (uint32_t)cycles;
    live->registers.rdx = cycles >> 32;
    if (instruction->length > 2)
        live->registers.rcx = 0;
    reverse_process_set_pc(live, live->registers.rip + instruction->length);
    reverse_log_end(live);
    return TRAP_EVENT;
}

/* SIGSTOP is the server's own, and others are not worth two checkpoints if they do nothing. */
static bool is_dropped(const Process *live, const siginfo_t *signal)
{
    uint64_t bit = BIT(signal->si_signo);
    uint64_t harmless = BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGCONT) | BIT(SIGTSTP) | BIT(SIGWINCH);
    return bit == BIT(SIGSTOP) ||
           bit & ((harmless & ~signal_set(live, "SigCgt")) | signal_set(live, "SigIgn"));
}

Trap reverse_live_resume(Process *live, Resume *resume)
{
    bool steps = resume->step &&
                 reverse_instruction_at(live, live->registers.rip).kind != INSTRUCTION_SYSCALL;
    reverse_process_resume(live, steps ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, 0);
    int status = await(live, resume->step ? NULL : resume);
    if (!WIFSTOPPED(status))
        return finish(live);
    reverse_process_fetch(live);
    if (WSTOPSIG(status) == SYSCALL_STOP)
        return make_call(live);
    ptrace(PTRACE_GETSIGINFO, live->running, NULL, &resume->signal);
    Trap trap = reverse_trap_of(&resume->signal);
    if (trap == TRAP_FAULT && resume->signal.si_signo == SIGSEGV) {
        Instruction instruction = reverse_instruction_at(live, live->registers.rip);
        if (instruction.kind == INSTRUCTION_CYCLES)
            return read_cycles(live, &instruction);
    }
    return trap == TRAP_SIGNAL && is_dropped(live, &resume->signal) ? TRAP_TICK : trap;
}

bool reverse_live_is_ending(const Process *live)
{
    return live->registers.rax == SYS_exit_group || live->registers.rax == SYS_exit;
}

/* Signals wait until the call has begun. */
static bool begin_call(Process *live)
{
    pid_t task = live->running;
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, task, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &(uint64_t){UINT64_MAX});
    reverse_process_run_to_syscall(live);
    return ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &mask) == 0;
}

Passed reverse_live_pass_barrier(Process *live)
{
    uint64_t number = live->registers.rax;
    bool is_exec = false;
    reverse_processor_release(live);
    int status = begin_call(live) ? W_STOPCODE(SIGTRAP) : SIGKILL;
    while (WIFSTOPPED(status) && WSTOPSIG(status) != SYSCALL_STOP) {
        is_exec |= status >> 16 == PTRACE_EVENT_EXEC;
        if (status >> 16 && !is_exec)
            reverse_start_release(live, await_newborn(live));
        reverse_process_resume(live, PTRACE_SYSCALL, 0);
        /* A thread that execs takes the first one's id. */
        if ((number == SYS_execve || number == SYS_execveat) && live->running != live->pid) {
            Thread *first = live->threads;
            Thread *self = reverse_process_thread(live, live->running);
            while (!self->has_status && !kernel.has_ended &&
                   !(first->has_status && first->status >> 16))
                collect(live, 0);
            live->running = self->has_status ? self->id : first->id;
        }
        status = await(live, NULL);
    }
    if (!WIFSTOPPED(status)) {
        finish(live);
        return PASSED_EXIT;
    }
    if (is_exec) {
        reverse_start_anew(live);
        return PASSED_EXEC;
    }
    reverse_processor_hold(live);
    reverse_process_fetch(live);
    settle_restart(live, number);
    reverse_process_forget_code(live);
    return PASSED;
}

/* Forking has used up the stop at which the signal came, so another takes its place. One of
 * the same number could merge with a later one that is pending. */
Passed reverse_live_deliver(Process *live, const siginfo_t *signal)
{
    pid_t task = live->running;
    int number = signal->si_signo;
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, task, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &(uint64_t){UINT64_MAX});
    syscall(SYS_tgkill, live->pid, task, SIGSTOP);
    int status;
    do {
        reverse_process_resume(live, PTRACE_SYSCALL, 0);
        status = await(live, NULL);
    } while (WIFSTOPPED(status) && WSTOPSIG(status) != SIGSTOP);
    ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &(uint64_t){mask & ~BIT(number)});
    if (WIFSTOPPED(status) && !is_dropped(live, signal)) {
        ptrace(PTRACE_SETSIGINFO, task, NULL, signal);
        reverse_process_resume(live, PTRACE_SINGLESTEP, number);
        status = await(live, NULL);
    }
    if (!WIFSTOPPED(status)) {
        finish(live);
        return PASSED_EXIT;
    }
    reverse_process_fetch(live);
    return PASSED;
}

bool reverse_live_can_switch(Process *live)
{
    return other_ready(live);
}

void reverse_live_switch(Process *live)
{
    Thread *other = other_ready(live);
    if (!other)
        return;
    reverse_process_save_thread(live);
    reverse_log_begin(live);
    enter(live, other);
}
