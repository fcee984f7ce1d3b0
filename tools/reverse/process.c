#include "tools/reverse/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "libbase/now.h"
#include "libbase/process.h"
#include "libbase/support.h"
#include "tools/reverse/tick.h"

enum { MOST_XSAVE_BYTES = 16384, CHUNK_BYTES = 1 << 16, CLOSE_RANGE = 436 };

/* The kernel's request to make the call again. */
enum { ERESTARTNOINTR = 513 };

static int open_memory(pid_t pid)
{
    char *path = base_format("/proc/%d/mem", pid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory < 0)
        base_fatal("cannot open %s: %s", path, strerror(errno));
    free(path);
    return memory;
}

static void *duplicate(const void *items, size_t count, size_t size)
{
    return items ? memcpy(base_alloc(count + 1, size), items, count * size) : NULL;
}

Trap reverse_trap_of(const siginfo_t *signal)
{
    int number = signal->si_signo;
    if (signal->si_code <= 0)
        return TRAP_SIGNAL;
    if (number == SIGTRAP)
        return signal->si_code == SI_KERNEL ? TRAP_INT3 : TRAP_STEP;
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE
               ? TRAP_FAULT
               : TRAP_SIGNAL;
}

Process *reverse_process_adopt(pid_t pid)
{
    Process *process = base_alloc(1, sizeof *process);
    *process = (Process){.pid = pid, .memory = open_memory(pid), .is_live = true, .running = pid};
    reverse_process_add_thread(process, pid);
    reverse_process_fetch(process);
    return process;
}

void reverse_process_free(Process *process)
{
    if (!process)
        return;
    if (process->pid) {
        kill(process->pid, SIGKILL);
        /* A leader is reported only after its other threads. */
        int status = 0;
        for (pid_t ended = 0; ended != process->pid || WIFSTOPPED(status);) {
            ended = waitpid(process->is_live ? -1 : process->pid, &status, __WALL);
            if (ended < 0 && errno != EINTR)
                break;
        }
    }
    close(process->memory);
    free(process->threads);
    free(process->code);
    free(process);
}

Thread *reverse_process_thread(const Process *process, pid_t id)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].id == id)
            return &process->threads[i];
    return NULL;
}

Thread *reverse_process_add_thread(Process *process, pid_t id)
{
    if (process->thread_count == process->thread_capacity)
        process->threads =
            base_resize(process->threads, ++process->thread_capacity, sizeof *process->threads);
    Thread *thread = &process->threads[process->thread_count++];
    *thread = (Thread){.id = id};
    return thread;
}

void reverse_process_remove_thread(Process *process, pid_t id)
{
    Thread *thread = reverse_process_thread(process, id);
    Thread *last = &process->threads[--process->thread_count];
    memmove(thread, thread + 1, (size_t)(last - thread) * sizeof *thread);
}

void reverse_process_save_thread(Process *process)
{
    Thread *thread = reverse_process_thread(process, process->running);
    thread->registers = process->registers;
    reverse_process_get_vectors(process, &thread->vectors);
}

void reverse_process_load_thread(Process *process, pid_t id)
{
    Thread *thread = reverse_process_thread(process, id);
    thread->in_kernel = false;
    process->running = id;
    process->registers = thread->registers;
    process->is_dirty = true;
    reverse_process_set_vectors(process, &thread->vectors);
}

void reverse_process_fetch(Process *process)
{
    ptrace(PTRACE_GETREGS, reverse_process_task(process), NULL, &process->registers);
    process->is_dirty = false;
}

void reverse_process_set_pc(Process *process, uint64_t pc)
{
    process->registers.rip = pc;
    process->is_dirty = true;
}

/* The kernel takes only a whole area, whose size depends on the processor. */
static struct iovec fetch_xsave(const Process *process)
{
    static uint8_t area[MOST_XSAVE_BYTES];
    struct iovec whole = {area, sizeof area};
    ptrace(PTRACE_GETREGSET, reverse_process_task(process), NT_X86_XSTATE, &whole);
    return whole;
}

void reverse_process_get_vectors(const Process *process, Vectors *vectors)
{
    memcpy(vectors, fetch_xsave(process).iov_base, sizeof *vectors);
}

void reverse_process_set_vectors(Process *process, const Vectors *vectors)
{
    struct iovec whole = fetch_xsave(process);
    memcpy(whole.iov_base, vectors, sizeof *vectors);
    ptrace(PTRACE_SETREGSET, reverse_process_task(process), NT_X86_XSTATE, &whole);
}

void reverse_process_resume(Process *process, int request, int signal)
{
    pid_t task = reverse_process_task(process);
    if (process->is_dirty) {
        /* So the kernel neither makes nor restarts a system call on the server's behalf. */
        process->registers.orig_rax = UINT64_MAX;
        ptrace(PTRACE_SETREGS, task, NULL, &process->registers);
        process->is_dirty = false;
    }
    if (process->is_emulated && request != PTRACE_SYSEMU) {
        ptrace(PTRACE_SYSCALL, task, NULL, NULL);
        reverse_process_wait(task);
    }
    process->is_emulated = false;
    ptrace(request, task, NULL, (long)signal);
}

int reverse_process_wait(pid_t task)
{
    int status;
    while (waitpid(task, &status, __WALL) < 0) {
        if (errno != EINTR)
            return SIGKILL;
        reverse_tick_count();
    }
    return status;
}

void reverse_process_run_to_syscall(Process *process)
{
    for (int status = 0; WSTOPSIG(status) != (SIGTRAP | 0x80);) {
        reverse_process_resume(process, PTRACE_SYSCALL, 0);
        status = reverse_process_wait(reverse_process_task(process));
        if (!WIFSTOPPED(status) || WSTOPSIG(status) == SIGSEGV)
            base_fatal("a process of the rank was ended from outside, perhaps for lack of memory");
    }
}

long reverse_process_call(Process *process, long number, const uint64_t arguments[6])
{
    pid_t task = reverse_process_task(process);
    uint64_t mask = 0;
    if (process->is_live) {
        ptrace(PTRACE_GETSIGMASK, task, sizeof mask, &mask);
        ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &(uint64_t){UINT64_MAX});
    }
    Registers saved = process->registers;
    Registers *now = &process->registers;
    do {
        *now = saved;
        now->rax = (uint64_t)number;
        now->rdi = arguments[0];
        now->rsi = arguments[1];
        now->rdx = arguments[2];
        now->r10 = arguments[3];
        now->r8 = arguments[4];
        now->r9 = arguments[5];
        reverse_process_set_pc(process, process->scratch);
        reverse_process_run_to_syscall(process);
        reverse_process_run_to_syscall(process);
        reverse_process_fetch(process);
    } while ((long)now->rax == -ERESTARTNOINTR);
    long result = (long)now->rax;
    *now = saved;
    process->is_dirty = true;
    if (process->is_live)
        ptrace(PTRACE_SETSIGMASK, task, sizeof mask, &mask);
    return result;
}

/* Otherwise the copy would see what the live rank stores later. */
static void unshare_memory(Process *copy, const Process *live)
{
    static uint8_t chunk[CHUNK_BYTES];
    static const uint8_t zeros[CHUNK_BYTES];
    size_t count;
    Mapping *all = reverse_process_mappings(live, &count);
    for (const Mapping *it = all; it < all + count; it++) {
        if (!it->shared || !it->writable)
            continue;
        INJECT(copy, mmap, it->start, it->end - it->start, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX);
        for (uint64_t at = it->start; at < it->end; at += CHUNK_BYTES) {
            size_t size = reverse_process_read(live, at, chunk, MIN(CHUNK_BYTES, it->end - at));
            if (memcmp(chunk, zeros, size) != 0)
                reverse_process_write(copy, at, chunk, size);
        }
    }
    free(all);
}

/* The reader of a pipe would otherwise never see its end. */
static void close_descriptors(Process *copy)
{
    if (reverse_process_call(copy, CLOSE_RANGE, (const uint64_t[6]){0, UINT32_MAX}) == 0)
        return;
    uint64_t count = base_process_figure(reverse_process_task(copy), "status", "FDSize", 10);
    for (uint64_t descriptor = 0; descriptor < count; descriptor++) {
        char *path = base_format("/proc/%d/fdinfo/%" PRIu64, copy->pid, descriptor);
        if (access(path, F_OK) == 0)
            INJECT(copy, close, descriptor);
        free(path);
    }
}

Process *reverse_process_fork(Process *process)
{
    long pid = INJECT(process, clone, CLONE_PARENT | SIGCHLD);
    if (pid < 0)
        base_fatal("cannot make a checkpoint: %s; --no-reverse debugs without them",
                   strerror((int)-pid));
    reverse_process_wait((pid_t)pid);
    Process *copy = base_alloc(1, sizeof *copy);
    *copy = (Process){
        .pid = (pid_t)pid,
        .memory = open_memory((pid_t)pid),
        .running = process->running,
        .registers = process->registers,
        .is_dirty = true,
        .threads = duplicate(process->threads, process->thread_count, sizeof(Thread)),
        .thread_count = process->thread_count,
        .thread_capacity = process->thread_count,
        .events = process->events,
        .log_offset = process->log_offset,
        .scratch = process->scratch,
        .code = duplicate(process->code, process->code_count, sizeof(Mapping)),
        .code_count = process->code_count,
    };
    if (process->is_live) {
        ptrace(PTRACE_SETSIGMASK, copy->pid, sizeof(uint64_t), &(uint64_t){0});
        close_descriptors(copy);
        unshare_memory(copy, process);
    }
    return copy;
}

/* process_vm_readv is quicker, but would give each checkpoint a page of its own for any it read. */
size_t reverse_process_read(const Process *process, uint64_t address, void *data, size_t size)
{
    ssize_t done = pread(process->memory, data, size, (off_t)address);
    return (size_t)MAX(done, 0);
}

size_t reverse_process_write(Process *process, uint64_t address, const void *data, size_t size)
{
    ssize_t done = pwrite(process->memory, data, size, (off_t)address);
    return (size_t)MAX(done, 0);
}

uint64_t reverse_process_word(const Process *process, uint64_t address)
{
    uint64_t word = 0;
    reverse_process_read(process, address, &word, sizeof word);
    return word;
}

Mapping *reverse_process_mappings(const Process *process, size_t *count)
{
    size_t capacity = 0;
    Mapping *all = base_reserve(NULL, &capacity, 1, sizeof *all);
    *count = 0;
    FILE *file = base_process_open(reverse_process_task(process), "maps");
    char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        all = base_reserve(all, &capacity, *count + 1, sizeof *all);
        Mapping *mapping = &all[(*count)++];
        char *rest;
        mapping->start = strtoull(line, &rest, 16);
        mapping->end = strtoull(rest + 1, &rest, 16);
        mapping->writable = rest[2] == 'w';
        mapping->executable = rest[3] == 'x';
        mapping->shared = rest[4] == 's';
        mapping->is_stack = strstr(rest, " [stack]\n");
    }
    free(line);
    if (file)
        fclose(file);
    return all;
}

const Mapping *reverse_process_find_code(Process *process, uint64_t address, uint64_t size)
{
    if (!process->code) {
        size_t count;
        process->code = reverse_process_mappings(process, &count);
        for (size_t i = 0; i < count; i++)
            if (process->code[i].executable)
                process->code[process->code_count++] = process->code[i];
    }
    for (size_t i = 0; i < process->code_count; i++)
        if (address < process->code[i].end && process->code[i].start < address + size)
            return &process->code[i];
    return NULL;
}

void reverse_process_forget_code(Process *process)
{
    free(process->code);
    process->code = NULL;
    process->code_count = 0;
}

double reverse_process_seconds(const Process *process)
{
    clockid_t clock;
    return clock_getcpuclockid(process->pid, &clock) == 0 ? (double)base_now(clock) / 1e9 : 0;
}
