#include "libreplay/search/watch.h"

#if defined(__x86_64__)

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "libbase/futex.h"
#include "libbase/system.h"
#include "libbase/kernel.h"

enum { SLOTS = 4, STATUS_REGISTER = 6, CONTROL_REGISTER = 7, WATCHER_STACK = 256 << 10 };

typedef enum { WATCHER_NONE, WATCHER_STARTING, WATCHER_READY, WATCHER_REFUSED } WatcherState;

static struct {
    Watch watch;
    Word addresses[SLOTS], control;
    unsigned instruction_bit; /* in the status register */
    bool has_no_registers;
    _Atomic uint32_t state;
    char tasks[32];
    Word thread_offset, own_offset; /* of the two variables, from a thread's pointer */
    Table traced;                   /* by id: whether it still is */
    long traced_count;
    bool is_leaving;
} watcher;

/* Neither changes a register. */
SHARED void search_watch_ring(void);
SHARED const char search_watch_rung[], search_watch_spin[];
__asm__(".pushsection .text\n"
        "search_watch_ring: int3\n"
        "search_watch_rung: ret\n"
        "search_watch_spin: pause\n"
        "  jmp search_watch_spin\n"
        ".popsection");

static long debug_register(int number)
{
    return (long)(offsetof(struct user, u_debugreg) + (size_t)number * sizeof(long));
}

static void load_registers(long id)
{
    long failed = KERNEL(ptrace, PTRACE_POKEUSER, id, debug_register(CONTROL_REGISTER), 0);
    for (int i = 0; i < SLOTS && watcher.control; i++) {
        /* The kernel checks an address against the length that the slot last had. */
        KERNEL(ptrace, PTRACE_POKEUSER, id, debug_register(i), 0);
        KERNEL(ptrace, PTRACE_POKEUSER, id, debug_register(CONTROL_REGISTER),
               watcher.control & ~0xffUL);
        failed |= KERNEL(ptrace, PTRACE_POKEUSER, id, debug_register(i), watcher.addresses[i]);
    }
    failed |=
        KERNEL(ptrace, PTRACE_POKEUSER, id, debug_register(CONTROL_REGISTER), watcher.control);
    watcher.has_no_registers |= failed && failed != -ESRCH;
}

/* Returns whether that is news. */
static bool note_traced(long id, bool is_traced)
{
    TableSlot *slot = base_table_put(&watcher.traced, base_key(0, &id, sizeof id), NULL);
    bool is_news = slot->values[0] != is_traced;
    watcher.traced_count += is_news ? (is_traced ? 1 : -1) : 0;
    slot->values[0] = is_traced;
    return is_news;
}

/* Each thread gets the registers, or is let go, at the stop that this brings about. */
static void interrupt_all(void)
{
    _Alignas(struct dirent64) char entries[4096] = {0};
    long folder = KERNEL(openat, AT_FDCWD, watcher.tasks, O_RDONLY | O_DIRECTORY);
    for (long size; (size = KERNEL(getdents64, folder, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            long id = 0;
            for (const char *digit = entry->d_name; *digit >= '0'; digit++)
                id = 10 * id + (*digit - '0');
            if (id && watcher.state == WATCHER_STARTING)
                KERNEL(ptrace, PTRACE_SEIZE, id, 0, PTRACE_O_TRACECLONE);
            if (id && KERNEL(ptrace, PTRACE_INTERRUPT, id, 0, 0) == 0)
                note_traced(id, true);
        }
    }
    KERNEL(close, folder);
}

static void take_hit(long id, struct user_regs_struct *r, bool is_store)
{
    Hit hit = {is_store,
               (pid_t)id,
               r->rip,
               r->rsp,
               {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
               shim_pointer(r->fs_base + watcher.thread_offset),
               shim_pointer(r->fs_base + watcher.own_offset)};
    WatchNext next = watcher.watch.callback(&hit);
    if (next == WATCH_ON)
        return;
    if (next == WATCH_HAND_OVER) {
        r->rip = (Word)search_watch_spin;
        KERNEL(ptrace, PTRACE_SETREGS, id, 0, r);
        watcher.is_leaving = true;
    }
    watcher.control = 0;
    interrupt_all();
    load_registers(id);
}

/* False if the trap is the program's own. */
static bool take_trap(long id)
{
    siginfo_t info = {0};
    struct user_regs_struct registers = {0};
    KERNEL(ptrace, PTRACE_GETSIGINFO, id, 0, &info);
    KERNEL(ptrace, PTRACE_GETREGS, id, 0, &registers);
    if (info.si_code != TRAP_HWBKPT) {
        if (registers.rip != (Word)search_watch_rung)
            return false;
        interrupt_all();
        load_registers(id);
        return true;
    }
    Word status = 0;
    if (watcher.instruction_bit)
        KERNEL(ptrace, PTRACE_PEEKUSER, id, debug_register(STATUS_REGISTER), &status);
    if (watcher.control && (!watcher.instruction_bit || status % 16 & ~watcher.instruction_bit))
        take_hit(id, &registers, true);
    if (watcher.control && status & watcher.instruction_bit)
        take_hit(id, &registers, false);
    return true;
}

static void take_stop(long id, int status)
{
    int number = WSTOPSIG(status);
    bool is_event = status >> 16;
    Word child = 0;
    note_traced(id, true);
    if (status >> 16 == PTRACE_EVENT_CLONE &&
        KERNEL(ptrace, PTRACE_GETEVENTMSG, id, 0, &child) == 0 &&
        !base_table_find(&watcher.traced, base_key(0, &child, sizeof child)))
        note_traced((long)child, true);
    if (is_event)
        load_registers(id);
    if (is_event || (number == SIGTRAP && take_trap(id)))
        number = 0;
    if (watcher.is_leaving) {
        load_registers(id);
        note_traced(id, false);
    }
    KERNEL(ptrace, watcher.is_leaving ? PTRACE_DETACH : PTRACE_CONT, id, 0, number);
}

static int run_watcher(void *unused)
{
    (void)unused;
    KERNEL(rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    interrupt_all();
    watcher.state = watcher.traced_count ? WATCHER_READY : WATCHER_REFUSED;
    base_futex_wake_one(&watcher.state);
    int status = 0;
    for (long id; watcher.traced_count && (id = KERNEL(wait4, -1, &status, __WALL, NULL)) > 0;) {
        if (WIFSTOPPED(status))
            take_stop(id, status);
        else
            note_traced(id, false);
    }
    if (watcher.is_leaving)
        watcher.watch.handed_over();
    return 0;
}

/* It sends no signal when it ends, so the program's `wait` does not see it. */
static void start_watcher(void)
{
    Word pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    watcher.thread_offset = (Word)&shim_thread - pointer;
    watcher.own_offset = (Word)&search_thread - pointer;
    snprintf(watcher.tasks, sizeof watcher.tasks, "/proc/%ld/task", KERNEL(getpid, 0));
    watcher.state = WATCHER_STARTING;
    char *stack = base_pages(WATCHER_STACK);
    if (clone(run_watcher, stack + WATCHER_STACK, CLONE_VM | CLONE_FILES, NULL) < 0)
        watcher.state = WATCHER_REFUSED;
    while (watcher.state == WATCHER_STARTING)
        base_futex_wait(&watcher.state, WATCHER_STARTING);
}

/* A slot covers 1, 2, 4 or 8 bytes, aligned. Eight bytes at an odd address take all four. */
static bool plan(const Watch *watch)
{
    static const Word length_codes[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    enum { ON_WRITE = 1, FIRST_CONDITION = 16 };
    Word control = 0;
    int slot = 0;
    for (Word at = watch->address, end = at + watch->size; at < end; slot++) {
        size_t length = SEARCH_VALUE_SIZE;
        while (at % length || at + length > end)
            length /= 2;
        watcher.addresses[slot] = at;
        control |= 1UL << 2 * slot;
        control |= (length_codes[length] << 2 | ON_WRITE) << (FIRST_CONDITION + 4 * slot);
        at += length;
    }
    if (watch->instruction && slot == SLOTS)
        return false;
    watcher.instruction_bit = watch->instruction ? 1U << slot : 0;
    if (watch->instruction) {
        watcher.addresses[slot] = watch->instruction;
        control |= 1UL << 2 * slot;
    }
    watcher.control = control;
    watcher.watch = *watch;
    return true;
}

const char *search_watch(Watch watch)
{
    if (!plan(&watch))
        return "the processor has too few watchpoints for a value at so odd an address";
    if (watcher.state == WATCHER_NONE)
        start_watcher();
    if (watcher.state == WATCHER_REFUSED)
        return "it may not be traced, or something else is tracing it";
    search_watch_ring();
    return watcher.has_no_registers ? "this machine has no hardware watchpoints" : NULL;
}

#else

const char *search_watch(Watch watch)
{
    (void)watch;
    return "mpirr can watch memory only on x86-64";
}

#endif
