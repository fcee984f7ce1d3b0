#include "libshim/os/procfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "libbase/path.h"
#include "libshim/core/modules.h"
#include "libshim/core/stack.h"
#include "libshim/os/answer.h"
#include "libshim/os/descriptors.h"
#include "libshim/os/pid.h"

/* The low bits of a descriptor's key count its reads. Each part of a file is then a question of its
 * own, and reading the same file again logs only the parts that have changed. */
enum { READ_COUNT_MASK = 0xff };

typedef struct {
    Syscall *call;
    int folder;
    const char *path;
} Lookup;

static _Thread_local bool is_opened_by_mpi;

static bool is_kernels(const char *path)
{
    return *path == '/' && (base_path_below(path, "/proc") || base_path_below(path, "/sys"));
}

Word shim_procfs_forward_open(Hook *hook)
{
    const char *path = shim_pointer(*shim_hook_arg(hook, 'p'));
    if (!path || !is_kernels(path))
        return shim_hook_forward(hook);
    bool before = is_opened_by_mpi;
    is_opened_by_mpi = shim_module_kind(hook->caller) > MODULE_BINDING;
    Word result = shim_hook_forward(hook);
    is_opened_by_mpi = before;
    return result;
}

Word shim_on_opendir(Hook *hook)
{
    return shim_procfs_forward_open(hook);
}

static bool stays_real(const char *path)
{
    static const char *const names[] = {
        "..",        "auxv", "cmdline", "cwd", "environ",   "exe",     "fd",   "fdinfo", "kcore",
        "map_files", "maps", "mem",     "ns",  "numa_maps", "pagemap", "root", "smaps",  "syscall"};
    while (*path) {
        size_t length = strcspn(path, "/");
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (strlen(names[i]) == length && strncmp(path, names[i], length) == 0)
                return true;
        path += length + (path[length] == '/');
    }
    return false;
}

/* Copies `prefix` and the id after it, if the text begins so. */
static void translate_id(const char **text, char **out, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return;
    *out = mempcpy(*out, prefix, length);
    *text += length;
    size_t digits = strspn(*text, "0123456789");
    if (digits > 0 && digits < 10)
        *out += sprintf(*out, "%d", shim_pid_real((pid_t)strtol(*text, NULL, 10)));
    else
        *out = mempcpy(*out, *text, digits = strcspn(*text, "/"));
    *text += digits;
}

/* Makes the call with the real ids in its path. */
static void make(const Lookup *lookup)
{
    char real[PATH_MAX + 32];
    const char *rest = lookup->path;
    char *out = real;
    Word *path = shim_syscall_arg(lookup->call, 'P');
    path = path ? path : shim_syscall_arg(lookup->call, 'L');
    if (!path || *rest != '/' || strlen(rest) >= PATH_MAX) {
        shim_syscall_make(lookup->call);
        return;
    }
    translate_id(&rest, &out, "/proc/");
    translate_id(&rest, &out, "/task/");
    memcpy(out, rest, strlen(rest) + 1);
    *path = (Word)real;
    shim_syscall_make(lookup->call);
    *path = (Word)lookup->path;
}

/* A file that this machine lacks needs only a descriptor to stand for it. */
static void answer_open(const Lookup *lookup, uint64_t key)
{
    Syscall *call = lookup->call;
    make(lookup);
    int64_t outcome = MIN(call->result, 0);
    shim_answer_exchange(key, &outcome, sizeof outcome);
    Word flags = *shim_syscall_arg(call, 'o');
    if (outcome < 0) {
        KERNEL(close, call->result < 0 ? -1 : call->result);
        call->result = outcome;
    } else if (call->result < 0) {
        call->result = KERNEL(openat, AT_FDCWD, flags & O_DIRECTORY ? "/proc" : "/dev/null",
                              flags & O_CLOEXEC);
    }
    shim_descriptor_mark(call->result, MARK_ANSWERED | MARK_PROCFS,
                         key & ~(uint64_t)READ_COUNT_MASK);
}

static void answer(void *context)
{
    const Lookup *lookup = context;
    Syscall *call = lookup->call;
    const uint64_t manner[] = {(uint64_t)call->number,
                               *lookup->path == '/' ? 0 : shim_descriptor_key(lookup->folder)};
    uint64_t key = base_key(shim_answer_key("procfs", lookup->path), manner, sizeof manner);
    /* Before MPI_Init, it is mostly the constructors of MPI's libraries that ask. */
    if (shim.enabled)
        shim_answer_note(ANSWER_SAW_MACHINE);
    shim_pid_learn();
    if (shim_syscall_rows[call->number].action == ACTION_OPEN) {
        answer_open(lookup, key);
    } else if (!shim_answer_recall_syscall(call, key)) {
        make(lookup);
        shim_answer_keep_syscall(call, key);
    }
}

static void redirect(void *context)
{
    make(context);
}

static bool has_recorded_id(const char *path)
{
    const char *process = base_path_below(path, "/proc");
    if (!process || !*process)
        return false;
    const char *task = strstr(process, "/task/");
    const char *ids[] = {process + 1, task ? task + strlen("/task/") : ""};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        pid_t id = isdigit((unsigned char)*ids[i]) ? (pid_t)strtol(ids[i], NULL, 10) : 0;
        if (shim_pid_real(id) != id)
            return true;
    }
    return false;
}

bool shim_procfs_redirect(Syscall *call, const char *path)
{
    if (*path != '/' || shim_thread.call || shim_thread.is_mpis || is_opened_by_mpi ||
        !has_recorded_id(path))
        return false;
    shim_stack_run(redirect, &(Lookup){call, AT_FDCWD, path});
    return true;
}

bool shim_procfs_handle(Syscall *call, int folder, const char *path)
{
    if (*path == '/' ? !is_kernels(path) : !shim_descriptor_has(folder, MARK_PROCFS))
        return false;
    if (is_opened_by_mpi || !shim_answer_is_wanted() || stays_real(path) ||
        shim_descriptors_are_borrowed())
        return shim_procfs_redirect(call, path);
    shim_stack_run(answer, &(Lookup){call, folder, path});
    return true;
}

static void exchange_pieces(uint64_t key, const struct iovec *pieces, size_t size)
{
    for (; size > 0; pieces++) {
        size_t filled = MIN(size, pieces->iov_len);
        key = base_key_of_text(key, "piece");
        shim_answer_exchange(key, pieces->iov_base, filled);
        size -= filled;
    }
}

/* A rebuilt program that reads in other sizes asks other questions, and gets today's answers. */
bool shim_sys_procfs_read(Syscall *call)
{
    if (!shim_answer_is_wanted() || shim_descriptors_are_borrowed())
        return false;
    int fd = (int)call->args[0];
    bool is_vector = call->number == SYS_readv || call->number == SYS_preadv;
    struct iovec whole = {shim_pointer(call->args[1]), call->args[2]};
    const struct iovec *pieces = is_vector ? whole.iov_base : &whole;
    int64_t result = shim_syscall_make(call);
    if (result == -EFAULT || (is_vector && result == -EINVAL))
        return true;
    uint64_t manner[] = {(uint64_t)call->number, 0};
    for (int i = 0; i < (is_vector ? (int)call->args[2] : call->number != SYS_lseek); i++)
        manner[1] += pieces[i].iov_len;
    uint64_t place = shim_descriptor_key(fd);
    uint64_t key = base_key(place, manner, sizeof manner);
    shim_answer_exchange(key, &result, sizeof result);
    call->result = result;
    if (call->number != SYS_lseek && result > 0)
        exchange_pieces(key, pieces, MIN((uint64_t)result, manner[1]));
    uint64_t count = call->number == SYS_lseek ? 0 : (place + 1) & READ_COUNT_MASK;
    shim_descriptor_mark(fd, shim_descriptor_marks[fd],
                         (place & ~(uint64_t)READ_COUNT_MASK) | count);
    return true;
}
