#include "tools/reverse/syscalls.h"

#include <linux/futex.h>
#include <net/if.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/times.h>

#include "libbase/support.h"
#include "tools/reverse/log.h"

/* Newer than the oldest headers that mpirr is built with. */
enum { RSEQ = 334, IO_URING_SETUP = 425, CLONE3 = 435, EPOLL_PWAIT2 = 441 };

enum { GUESSED_BYTES = 1024 };

typedef enum {
    FILLS_GUESSED,
    FILLS_NOTHING,
    FILLS_FIXED,    /* `size` bytes at the argument */
    FILLS_RETURNED, /* as many items of that size as it returns; the next argument is the room */
    FILLS_COUNTED,  /* as many as the second argument says, and perhaps more elsewhere */
    FILLS_VECTOR,   /* the argument is an array of iovec */
    FILLS_MESSAGE,  /* it is a msghdr */
} Fills;

static const struct {
    uint8_t kind, fills, argument;
    uint16_t size;
} rows[] = {
    [SYS_read] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_pread64] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_recvfrom] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_getdents] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_getdents64] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_readlink] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_readlinkat] = {SYSCALL_PLAIN, FILLS_RETURNED, 2, 1},
    [SYS_getrandom] = {SYSCALL_HARMLESS, FILLS_RETURNED, 0, 1},
    [SYS_getcwd] = {SYSCALL_HARMLESS, FILLS_RETURNED, 0, 1},
    [SYS_getxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 2, 1},
    [SYS_lgetxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 2, 1},
    [SYS_fgetxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 2, 1},
    [SYS_listxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_llistxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_flistxattr] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, 1},
    [SYS_epoll_wait] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, sizeof(struct epoll_event)},
    [SYS_epoll_pwait] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, sizeof(struct epoll_event)},
    [EPOLL_PWAIT2] = {SYSCALL_PLAIN, FILLS_RETURNED, 1, sizeof(struct epoll_event)},
    [SYS_poll] = {SYSCALL_PLAIN, FILLS_COUNTED, 0, 8},
    [SYS_ppoll] = {SYSCALL_PLAIN, FILLS_COUNTED, 0, 8},
    [SYS_move_pages] = {SYSCALL_PLAIN, FILLS_COUNTED, 4, sizeof(int)},
    [SYS_readv] = {SYSCALL_PLAIN, FILLS_VECTOR, 1, 0},
    [SYS_preadv] = {SYSCALL_PLAIN, FILLS_VECTOR, 1, 0},
    [SYS_preadv2] = {SYSCALL_PLAIN, FILLS_VECTOR, 1, 0},
    [SYS_process_vm_readv] = {SYSCALL_PLAIN, FILLS_VECTOR, 1, 0},
    [SYS_recvmsg] = {SYSCALL_PLAIN, FILLS_MESSAGE, 1, 0},

    [SYS_clock_gettime] = {SYSCALL_HARMLESS, FILLS_FIXED, 1, sizeof(struct timespec)},
    [SYS_gettimeofday] = {SYSCALL_HARMLESS, FILLS_FIXED, 0, sizeof(struct timeval)},
    [SYS_time] = {SYSCALL_HARMLESS, FILLS_FIXED, 0, sizeof(time_t)},
    [SYS_times] = {SYSCALL_HARMLESS, FILLS_FIXED, 0, sizeof(struct tms)},
    [SYS_getrusage] = {SYSCALL_HARMLESS, FILLS_FIXED, 1, sizeof(struct rusage)},
    [SYS_stat] = {SYSCALL_HARMLESS, FILLS_FIXED, 1, sizeof(struct stat)},
    [SYS_lstat] = {SYSCALL_HARMLESS, FILLS_FIXED, 1, sizeof(struct stat)},
    [SYS_fstat] = {SYSCALL_HARMLESS, FILLS_FIXED, 1, sizeof(struct stat)},
    [SYS_newfstatat] = {SYSCALL_HARMLESS, FILLS_FIXED, 2, sizeof(struct stat)},
    [SYS_rt_sigprocmask] = {SYSCALL_PLAIN, FILLS_FIXED, 2, sizeof(uint64_t)},
    [SYS_rt_sigaction] = {SYSCALL_PLAIN, FILLS_FIXED, 2, 4 * sizeof(uint64_t)},
    [SYS_nanosleep] = {SYSCALL_WAITS, FILLS_FIXED, 1, sizeof(struct timespec)},
    [SYS_clock_nanosleep] = {SYSCALL_WAITS, FILLS_FIXED, 3, sizeof(struct timespec)},

    [SYS_write] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_writev] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_pwrite64] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_openat] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_access] = {SYSCALL_HARMLESS, FILLS_NOTHING, 0, 0},
    [SYS_faccessat] = {SYSCALL_HARMLESS, FILLS_NOTHING, 0, 0},
    [SYS_close] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_lseek] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_getpid] = {SYSCALL_HARMLESS, FILLS_NOTHING, 0, 0},
    [SYS_gettid] = {SYSCALL_HARMLESS, FILLS_NOTHING, 0, 0},
    [SYS_rt_sigreturn] = {SYSCALL_PLAIN, FILLS_NOTHING, 0, 0},
    [SYS_pause] = {SYSCALL_WAITS, FILLS_NOTHING, 0, 0},
    [SYS_sched_yield] = {SYSCALL_WAITS, FILLS_NOTHING, 0, 0},
    [SYS_futex] = {SYSCALL_WAITS, FILLS_NOTHING, 0, 0},

    [SYS_brk] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_mmap] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_munmap] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_mremap] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_mprotect] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_madvise] = {SYSCALL_MAPS, FILLS_NOTHING, 0, 0},
    [SYS_sched_getaffinity] = {SYSCALL_AFFINITY, FILLS_GUESSED, 0, 0},
    [SYS_sched_setaffinity] = {SYSCALL_AFFINITY, FILLS_NOTHING, 0, 0},
    [SYS_clone] = {SYSCALL_THREAD, FILLS_FIXED, 2, sizeof(pid_t)},
    [SYS_exit] = {SYSCALL_THREAD, FILLS_NOTHING, 0, 0},

    [RSEQ] = {SYSCALL_DENIED, FILLS_NOTHING, 0, 0},
    [CLONE3] = {SYSCALL_DENIED, FILLS_NOTHING, 0, 0},
    [IO_URING_SETUP] = {SYSCALL_DENIED, FILLS_NOTHING, 0, 0},
    [SYS_io_setup] = {SYSCALL_DENIED, FILLS_NOTHING, 0, 0},
    [SYS_userfaultfd] = {SYSCALL_DENIED, FILLS_NOTHING, 0, 0},

    [SYS_exit_group] = {.kind = SYSCALL_BARRIER},
    [SYS_fork] = {.kind = SYSCALL_BARRIER},
    [SYS_vfork] = {.kind = SYSCALL_BARRIER},
    [SYS_execve] = {.kind = SYSCALL_BARRIER},
    [SYS_execveat] = {.kind = SYSCALL_BARRIER},
    [SYS_arch_prctl] = {.kind = SYSCALL_BARRIER},
    [SYS_shmat] = {.kind = SYSCALL_BARRIER},
    [SYS_shmdt] = {.kind = SYSCALL_BARRIER},
    [SYS_mincore] = {.kind = SYSCALL_BARRIER},
    [SYS_recvmmsg] = {.kind = SYSCALL_BARRIER},
    [SYS_process_vm_writev] = {.kind = SYSCALL_BARRIER},
    [SYS_remap_file_pages] = {.kind = SYSCALL_BARRIER},
    [SYS_pkey_mprotect] = {.kind = SYSCALL_BARRIER},
};

static int futex_operation(const Registers *call)
{
    return (int)call->rsi & FUTEX_CMD_MASK;
}

SyscallKind reverse_syscall_kind(const Registers *call)
{
    uint64_t number = call->orig_rax;
    int advice = (int)call->rdx;
    if (number == SYS_clone && !(call->rdi & CLONE_THREAD))
        return SYSCALL_BARRIER;
    if (number == SYS_madvise &&
        (advice == MADV_DONTFORK || advice == MADV_WIPEONFORK || advice == MADV_FREE))
        return SYSCALL_DENIED;
    if (number == SYS_futex && futex_operation(call) == FUTEX_WAKE)
        return SYSCALL_HARMLESS;
    return number < COUNT_OF(rows) ? rows[number].kind : SYSCALL_PLAIN;
}

static void visit_vector(const Process *process, uint64_t vector, uint64_t count, uint64_t total,
                         OutputVisitor *visit, void *context)
{
    struct iovec part;
    for (uint64_t i = 0; i < count && total; i++) {
        if (reverse_process_read(process, vector + i * sizeof part, &part, sizeof part) == 0)
            return;
        visit((uint64_t)part.iov_base, MIN(part.iov_len, total), context);
        total -= MIN(part.iov_len, total);
    }
}

/* What does not fit a row. */
static void visit_exceptions(const Process *process, const Registers *call, OutputVisitor *visit,
                             void *context)
{
    struct ifconf interfaces;
    int operation = futex_operation(call);
    if (call->orig_rax == SYS_futex && operation >= FUTEX_WAKE_OP &&
        operation != FUTEX_WAIT_BITSET && operation != FUTEX_WAKE_BITSET) {
        visit(call->rdi, sizeof(int), context);
        visit(call->r8, sizeof(int), context);
    } else if (call->orig_rax == SYS_ioctl && (uint32_t)call->rsi == SIOCGIFCONF &&
               reverse_process_read(process, call->rdx, &interfaces, sizeof interfaces)) {
        visit((uint64_t)interfaces.ifc_buf, (uint64_t)interfaces.ifc_len, context);
    } else if (call->orig_rax == SYS_gettimeofday) {
        visit(call->rsi, 2 * sizeof(int), context);
    } else if (call->orig_rax == SYS_recvfrom) {
        visit(call->r8, sizeof(struct sockaddr_storage), context);
        visit(call->r9, sizeof(socklen_t), context);
    } else if (call->orig_rax == SYS_ppoll) {
        visit(call->rdx, sizeof(struct timespec), context);
    }
}

void reverse_syscall_outputs(const Process *process, const Registers *call, uint64_t result,
                             OutputVisitor *visit, void *context)
{
    uint64_t number = call->orig_rax < COUNT_OF(rows) ? call->orig_rax : SYS_ioctl;
    uint64_t address = reverse_argument(call, rows[number].argument);
    uint64_t next = reverse_argument(call, rows[number].argument + 1);
    uint64_t returned = reverse_is_error(result) ? 0 : result;
    struct msghdr message;
    switch ((Fills)rows[number].fills) {
    case FILLS_GUESSED:
        for (int i = 0; i < 6; i++)
            visit(reverse_argument(call, i), GUESSED_BYTES, context);
        break;
    case FILLS_NOTHING:
        break;
    case FILLS_FIXED:
        visit(address, rows[number].size, context);
        break;
    case FILLS_RETURNED:
        visit(address, MIN(returned, next) * rows[number].size, context);
        break;
    case FILLS_COUNTED:
        visit(address, (uint32_t)call->rsi * (uint64_t)rows[number].size, context);
        break;
    case FILLS_VECTOR:
        visit_vector(process, address, next, returned, visit, context);
        break;
    case FILLS_MESSAGE:
        if (reverse_process_read(process, address, &message, sizeof message) < sizeof message)
            break;
        visit(address, sizeof message, context);
        visit((uint64_t)message.msg_name, message.msg_namelen, context);
        visit((uint64_t)message.msg_control, message.msg_controllen, context);
        visit_vector(process, (uint64_t)message.msg_iov, message.msg_iovlen, returned, visit,
                     context);
    }
    visit_exceptions(process, call, visit, context);
}

/* A file that is mapped to be written is logged instead, since a copy must not share it. */
void reverse_syscall_log_map(Process *live, const Registers *call, uint64_t result)
{
    MapCall map = {.number = call->orig_rax, .result = result, .file = -1};
    uint64_t *arguments = map.arguments;
    for (int i = 0; i < 6; i++)
        arguments[i] = reverse_argument(call, i);
    bool sets_protection = map.number == SYS_mmap || map.number == SYS_mprotect;
    bool has_contents = false;
    if (map.number == SYS_mmap) {
        bool is_anonymous = call->r10 & MAP_ANONYMOUS;
        if (!is_anonymous && !(call->r10 & MAP_SHARED && call->rdx & PROT_WRITE))
            map.file = reverse_log_keep_file(live, (int)call->r8);
        has_contents = !is_anonymous && map.file < 0;
        arguments[0] = result;
        arguments[3] = (call->r10 & (MAP_NORESERVE | MAP_GROWSDOWN | MAP_STACK)) | MAP_PRIVATE |
                       MAP_FIXED | (map.file < 0 ? MAP_ANONYMOUS : 0);
    } else if (map.number == SYS_mremap) {
        arguments[3] = result == call->rdi ? 0 : call->r10 | MREMAP_FIXED;
        arguments[4] = result;
    }
    map.changes_code = (sets_protection && call->rdx & PROT_EXEC) ||
                       (map.number != SYS_brk && live->code &&
                        reverse_process_find_code(live, arguments[0], arguments[1]));
    /* Copies keep their own list of code, which may be there when the live one's is not. */
    map.changes_code |= map.number != SYS_brk && !live->code;
    if (map.changes_code)
        reverse_process_forget_code(live);
    reverse_log_add(EFFECT_MAP, 0, &map, sizeof map);
    if (has_contents)
        reverse_log_add_memory(live, result, roundup(call->rsi, PAGE_BYTES));
}
