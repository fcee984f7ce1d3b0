/* A process under ptrace: the live rank, or a copy of it.
 *
 * Only one of a rank's threads runs at a time. The others are registers in `threads`, so a copy,
 * which fork has left with one thread of the kernel's, can still be any of them. Between two runs a
 * process is stopped between two instructions, with none of the server's traps in its code.
 */
#ifndef TOOLS_REVERSE_PROCESS_H
#define TOOLS_REVERSE_PROCESS_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct Registers;

/* The start of an XSAVE area: x87, SSE, AVX and AVX-512. */
typedef struct {
    uint8_t bytes[2688];
} Vectors;

enum { VECTORS_ST = 32, VECTORS_XMM = 160, VECTORS_XMM_END = 416 };
enum { VECTORS_IN_USE = 512, VECTORS_EXTENDED = 576 };

enum { PAGE_BYTES = 4096, RED_ZONE = 128, SYSCALL_BYTES = 2, DEBUG_REGISTERS = 4 };

typedef struct {
    pid_t id;
    Registers registers; /* these two are stale while it is the running one */
    Vectors vectors;
    bool in_kernel; /* it has begun the system call that `registers` has */

    /* For the live process. */
    bool has_status;
    int status;
    uint64_t cleared_at_exit;
    cpu_set_t affinity; /* its own, which is not in force (processor.h) */
} Thread;

typedef struct {
    uint64_t start, end;
    bool writable, executable, shared, is_stack;
} Mapping;

typedef struct {
    pid_t pid;
    int memory;
    bool is_live;
    bool is_diverted; /* a copy that the user has changed, which no longer follows the log */

    pid_t running;
    Registers registers;
    bool is_dirty;    /* the kernel does not have `registers` yet */
    bool is_emulated; /* it is stopped in a system call that the kernel is going to skip */
    Thread *threads;
    size_t thread_count, thread_capacity;

    uint64_t events, log_offset; /* how far it has got in the log */
    uint64_t scratch;            /* a page of the server's own, which begins with `syscall` */

    Mapping *code; /* the executable mappings, or NULL until they are needed again */
    size_t code_count;

    pid_t debug_task; /* whose debug registers these are */
    uint64_t debug_addresses[DEBUG_REGISTERS], debug_control;
} Process;

/* Why a process that was resumed has stopped. */
typedef enum {
    TRAP_STEP,    /* a step is done, or a debug register has fired */
    TRAP_INT3,    /* the program counter is past the instruction */
    TRAP_EVENT,   /* an event of the log is done, and another thread may be running */
    TRAP_TICK,    /* the server has interrupted it */
    TRAP_FAULT,   /* an instruction has raised a signal */
    TRAP_SIGNAL,  /* live: a signal has come from outside */
    TRAP_BARRIER, /* live: it is before a system call that cannot be logged */
    TRAP_EXIT,    /* it is gone */
    TRAP_LOST,    /* a copy has done something else than the log says */
} Trap;

typedef struct {
    bool step;
    uint64_t alarm; /* for a copy: it is interrupted after so many nanoseconds, if not 0 */
    bool (*is_due)(void *context); /* asked at each tick whether to interrupt it */
    void *context;
    siginfo_t signal; /* the result, for a fault or a signal */
} Resume;

/* For a stop at a signal. */
Trap reverse_trap_of(const siginfo_t *signal);

/* Takes over a stopped tracee with one thread. */
Process *reverse_process_adopt(pid_t pid);

/* A copy has no descriptors and no blocked signals, and shares no writable memory. */
Process *reverse_process_fork(Process *process);

/* Kills it too, unless its pid is 0. NULL is harmless. */
void reverse_process_free(Process *process);

/* The kernel's thread that holds `registers`. */
static inline pid_t reverse_process_task(const Process *process)
{
    return process->is_live ? process->running : process->pid;
}

Thread *reverse_process_thread(const Process *process, pid_t id);
Thread *reverse_process_add_thread(Process *process, pid_t id);
void reverse_process_remove_thread(Process *process, pid_t id);

/* Puts the running thread's registers into `threads`. */
void reverse_process_save_thread(Process *process);

/* Makes a copy go on as another of its threads. */
void reverse_process_load_thread(Process *process, pid_t id);

void reverse_process_fetch(Process *process);
void reverse_process_set_pc(Process *process, uint64_t pc);
void reverse_process_get_vectors(const Process *process, Vectors *vectors);
void reverse_process_set_vectors(Process *process, const Vectors *vectors);

/* Hands the registers to the kernel, and makes a ptrace request that resumes the task. */
void reverse_process_resume(Process *process, int request, int signal);

/* The next wait status of a task. */
int reverse_process_wait(pid_t task);

/* Runs the task to its next stop at a system call, dropping signals. */
void reverse_process_run_to_syscall(Process *process);

/* Has the process make a system call, and leaves it as it was. */
long reverse_process_call(Process *process, long number, const uint64_t arguments[6]);
#define INJECT(process, name, ...)                                                                 \
    reverse_process_call(process, SYS_##name, (const uint64_t[6]){__VA_ARGS__})

/* These return how many bytes they could reach. Writing ignores protection. */
size_t reverse_process_read(const Process *process, uint64_t address, void *data, size_t size);
size_t reverse_process_write(Process *process, uint64_t address, const void *data, size_t size);
uint64_t reverse_process_word(const Process *process, uint64_t address);

/* The caller frees them. */
Mapping *reverse_process_mappings(const Process *process, size_t *count);

/* An executable mapping that has a byte of the range, or NULL. */
const Mapping *reverse_process_find_code(Process *process, uint64_t address, uint64_t size);
void reverse_process_forget_code(Process *process);

/* The processor time that it has used. */
double reverse_process_seconds(const Process *process);

static inline uint64_t reverse_argument(const Registers *registers, int index)
{
    const uint64_t all[] = {registers->rdi, registers->rsi, registers->rdx,
                            registers->r10, registers->r8,  registers->r9};
    return all[index];
}

static inline bool reverse_is_error(uint64_t result)
{
    return result > (uint64_t)-PAGE_BYTES;
}

#endif
