#include "libshim/os/pid.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "libbase/identity.h"
#include "libbase/system.h"
#include "libbase/path.h"
#include "libshim/core/modules.h"
#include "libshim/core/stack.h"
#include "libshim/os/answer.h"
#include "libshim/os/syscalls.h"

/* No process has this id. */
enum { NOBODY = INT_MAX };

static struct {
    _Atomic pid_t first;    /* the real pid of the process that was started, and not forked */
    _Atomic pid_t recorded; /* what it has been given instead, or 0 */
    Table real;             /* by recorded id, of itself, its parent and its threads */
} pids;

typedef struct {
    pid_t id, real;
    bool is_of_job;
} Translation;

static __attribute__((constructor(101))) void note_first(void)
{
    if (!pids.first)
        pids.first = (pid_t)KERNEL(getpid, 0);
}

static bool is_first(void)
{
    note_first();
    return KERNEL(getpid, 0) == pids.first;
}

static uint64_t key_of(pid_t id)
{
    return base_key(0, &id, sizeof id);
}

static void locate_link(char path[PATH_MAX], const char *kind, pid_t id)
{
    char name[48];
    snprintf(name, sizeof name, "%s-%llx-%d", kind, (unsigned long long)base_identity_machine(),
             id);
    *path = '\0';
    if (shim.tree_root)
        base_path_join(path, shim.tree_root, "/", name);
}

static void write_link(const char *kind, pid_t from, pid_t to)
{
    char path[PATH_MAX];
    char target[16];
    locate_link(path, kind, from);
    snprintf(target, sizeof target, "%d", to);
    KERNEL(symlinkat, target, AT_FDCWD, path);
}

/* 0 if there is none. */
static pid_t read_link(const char *kind, pid_t from)
{
    char path[PATH_MAX];
    char target[16] = "";
    locate_link(path, kind, from);
    if (shim.tree_root)
        KERNEL(readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    return (pid_t)strtol(target, NULL, 10);
}

static void publish(void *context)
{
    const Translation *own = context;
    write_link("pid", own->id, own->real);
    write_link("rank", own->real, own->id);
}

static pid_t exchange(uint64_t key, pid_t real)
{
    pid_t id = real;
    if (shim_answer_exchange(key, &id, sizeof id))
        base_table_put(&pids.real, key_of(id), NULL)->values[0] = (uint64_t)real;
    return id;
}

static pid_t own_pid(void)
{
    pid_t id = pids.first;
    if (shim_answer_exchange(shim_answer_common_key("pid", "own"), &id, sizeof id) &&
        atomic_exchange(&pids.recorded, id) != id) {
        base_table_put(&pids.real, key_of(id), NULL)->values[0] = (uint64_t)pids.first;
        if (shim.tree_root)
            shim_stack_run(publish, &(Translation){id, pids.first, true});
    }
    return id;
}

void shim_pid_learn(void)
{
    if (is_first())
        own_pid();
}

/* A forked child knows its parent by the pid that the parent knows itself by. */
static pid_t give(long number, const void *caller)
{
    pid_t real = (pid_t)KERNEL_FIVE(number, 0, 0, 0, 0, 0, 0);
    if (number == SYS_getppid && pids.recorded && real == pids.first &&
        shim_module_kind(caller) <= MODULE_BINDING)
        return pids.recorded;
    if (!shim_answer_is_programs(caller) || !is_first())
        return real;
    shim_answer_note(ANSWER_SAW_MACHINE);
    pid_t own = own_pid();
    if (real == pids.first)
        return own;
    return exchange(number == SYS_getppid ? shim_answer_common_key("pid", "parent")
                                          : shim_answer_key("pid", "thread"),
                    real);
}

Word shim_on_getpid(Hook *hook)
{
    return (Word)give(SYS_getpid, hook->caller);
}

Word shim_on_getppid(Hook *hook)
{
    return (Word)give(SYS_getppid, hook->caller);
}

#if __GLIBC_PREREQ(2, 30)
Word shim_on_gettid(Hook *hook)
{
    return (Word)give(SYS_gettid, hook->caller);
}
#endif

/* 0 if it is not known. */
static pid_t parent_of(pid_t id)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", id);
    base_path_read_text(text, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool descends_from(pid_t id, pid_t ancestor)
{
    while (id > 0 && id != ancestor)
        id = parent_of(id);
    return id > 0;
}

static bool descends_from_rank(pid_t id)
{
    while (id > 0 && id != pids.first && !read_link("rank", id))
        id = parent_of(id);
    return id > 0;
}

static void translate(void *context)
{
    Translation *wanted = context;
    pid_t self = (pid_t)KERNEL(getpid, 0);
    const TableSlot *own = base_table_find(&pids.real, key_of(wanted->id));
    pid_t rank = read_link("pid", wanted->id);
    if (own && (self == pids.first || wanted->id != self))
        wanted->real = (pid_t)own->values[0];
    else if (KERNEL(tgkill, self, wanted->id, 0) == 0 || descends_from(wanted->id, self))
        wanted->real = wanted->id;
    else if (rank)
        wanted->real = rank;
    else
        wanted->is_of_job = descends_from_rank(wanted->id);
}

/* A negative id is a process group's. */
static Translation translation_of(pid_t id)
{
    if (id == 0 || id == -1 || id == INT_MIN || (!pids.recorded && !shim.tree_root))
        return (Translation){id, id, true};
    int saved = errno;
    Translation wanted = {abs(id), abs(id), true};
    shim_stack_run(translate, &wanted);
    errno = saved;
    wanted.is_of_job |= id < 0 && -id == KERNEL(getpgid, 0);
    wanted.real = id < 0 ? -wanted.real : wanted.real;
    return wanted;
}

pid_t shim_pid_real(pid_t id)
{
    return translation_of(id).real;
}

static bool may_have_recorded_ids(const void *caller)
{
    return (pids.recorded || shim.tree_root) && !shim_thread.call &&
           shim_module_kind(caller) <= MODULE_BINDING;
}

static void translate_word(Word *id)
{
    if (id)
        *id = (Word)shim_pid_real((pid_t)*id);
}

void shim_pid_translate_arguments(Hook *hook)
{
    if (!may_have_recorded_ids(hook->caller))
        return;
    translate_word(shim_hook_arg(hook, 'i'));
    translate_word(shim_hook_arg(hook, 'I'));
}

Word shim_on_with_pid(Hook *hook)
{
    shim_pid_translate_arguments(hook);
    return shim_hook_forward(hook);
}

Word shim_on_priority(Hook *hook)
{
    return (int)hook->args[0] == PRIO_USER ? shim_hook_forward(hook) : shim_on_with_pid(hook);
}

/* A launcher or a wrapper script may signal processes that are no rank's. */
static bool is_forbidden(const Translation *target)
{
    return !target->is_of_job && (pids.recorded || read_link("rank", pids.first) ||
                                  descends_from_rank(parent_of(pids.first)));
}

static void aim(void *context)
{
    Translation *target = context;
    if (is_forbidden(target))
        target->real = NOBODY;
}

static pid_t target_for(pid_t id, const void *caller)
{
    if (shim_answer_is_programs(caller))
        shim_pid_learn();
    if (!may_have_recorded_ids(caller))
        return id;
    Translation target = translation_of(id);
    if (!target.is_of_job)
        shim_stack_run(aim, &target);
    return target.real;
}

/* The call may end the process, so what is logged beforehand is whether its target exists. */
bool shim_pid_aim_signal(Hook *hook, Word *result)
{
    int sign = hook->id == HOOK_killpg ? -1 : 1;
    pid_t id = sign * (pid_t)hook->args[0];
    pid_t real = target_for(id, hook->caller);
    int64_t outcome = -ESRCH;
    if (shim_answer_is_programs(hook->caller)) {
        outcome = KERNEL(kill, real, 0);
        shim_answer_exchange(base_key(shim_answer_key("pid", "signal"), &id, sizeof id), &outcome,
                             sizeof outcome);
    }
    if (real == NOBODY && outcome == 0 && !shim.tree_root)
        base_remark("warning: a signal for the recorded pid %d is not sent; a replay in place "
                    "cannot find other ranks by their pids",
                    id);
    if (real == NOBODY) {
        errno = outcome ? (int)-outcome : errno;
        *result = outcome ? (Word)-1 : 0;
        return false;
    }
    hook->args[0] = (Word)(long)(sign * real);
    if (shim_hook_arg(hook, 'I') && may_have_recorded_ids(hook->caller))
        translate_word(shim_hook_arg(hook, 'I'));
    return true;
}

Word shim_on_signal_to_pid(Hook *hook)
{
    Word result;
    return shim_pid_aim_signal(hook, &result) ? shim_hook_forward(hook) : result;
}

/* For a call that gives the means to reach a process later. */
Word shim_on_reach_pid(Hook *hook)
{
    hook->args[0] = (Word)target_for((pid_t)hook->args[0], hook->caller);
    return shim_hook_forward(hook);
}

/* A descriptor's owner is sent SIGIO. */
Word shim_on_fcntl(Hook *hook)
{
    struct f_owner_ex owner;
    if ((int)hook->args[1] == F_SETOWN) {
        hook->args[2] = (Word)target_for((pid_t)hook->args[2], hook->caller);
    } else if ((int)hook->args[1] == F_SETOWN_EX && hook->args[2]) {
        owner = *(const struct f_owner_ex *)shim_pointer(hook->args[2]);
        owner.pid = target_for(owner.pid, hook->caller);
        hook->args[2] = (Word)&owner;
    }
    return shim_hook_forward(hook);
}

/* libc's own timers name a real thread. */
bool shim_sys_timer_create(Syscall *call)
{
    const struct sigevent *given = shim_pointer(call->args[1]);
    if (!pids.recorded || !given || given->sigev_notify != SIGEV_THREAD_ID ||
        KERNEL(tgkill, KERNEL(getpid, 0), given->_sigev_un._tid, 0) == 0)
        return false;
    struct sigevent event = *given;
    event._sigev_un._tid = shim_pid_real(event._sigev_un._tid);
    call->result = KERNEL(timer_create, call->args[0], &event, call->args[2]);
    return true;
}

bool shim_pid_handle_syscall(Hook *hook, Word *result)
{
    long number = (long)hook->args[0];
    Word *args = hook->args + 1;
    switch (number) {
    case SYS_getpid:
    case SYS_getppid:
    case SYS_gettid:
        *result = (Word)give(number, hook->caller);
        return true;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
    case SYS_perf_event_open:
        args[1] = (Word)target_for((pid_t)args[1], hook->caller);
        if (number != SYS_perf_event_open)
            args[0] = (Word)target_for((pid_t)args[0], hook->caller);
        return false;
    case SYS_kill:
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
    case SYS_pidfd_open:
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
        args[0] = (Word)target_for((pid_t)args[0], hook->caller);
        return false;
    default:
        return false;
    }
}
