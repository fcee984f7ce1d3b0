#include "libshim/os/machine.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "libbase/kernel.h"
#include "libshim/core/dispatch.h"
#include "libshim/os/answer.h"
#include "libshim/os/pid.h"

/* The least MPI_MAX_PROCESSOR_NAME of any MPI. */
enum { PROCESSOR_NAME_ROOM = 128 };

static Word exchange_result(uint64_t key, Word result)
{
    int64_t outcome[] = {(int64_t)result, (int)result == -1 ? errno : 0};
    shim_answer_exchange(key, outcome, sizeof outcome);
    if (outcome[1])
        errno = (int)outcome[1];
    return (Word)outcome[0];
}

/* libc may read /sys to find the answer, which need not be logged twice. */
static Word forward_unseen(const Hook *hook)
{
    shim_thread.in_clock = true;
    Word result = shim_hook_forward(hook);
    shim_thread.in_clock = false;
    return result;
}

/* Whichever thread comes first may ask for what does not change, and keep it for the others. */
static uint64_t key_of(const Hook *hook, bool is_constant, uint64_t detail)
{
    const char *name = shim_hook_name(hook->id);
    /* Before MPI_Init, it is mostly the constructors of MPI's libraries that ask. */
    if (!is_constant && shim.enabled)
        shim_answer_note(ANSWER_SAW_MACHINE);
    return base_key(is_constant ? shim_answer_common_key("machine", name)
                                : shim_answer_key("machine", name),
                    &detail, sizeof detail);
}

static uint64_t contents_key(uint64_t key)
{
    return base_key_of_text(key, "contents");
}

static void exchange_text(uint64_t key, char *text, size_t room)
{
    Answer answer;
    if (shim_answer_recall(key, &answer) && answer.size < room)
        *(char *)mempcpy(text, answer.data, answer.size) = '\0';
    else
        shim_answer_keep(key, text, strnlen(text, room));
}

/* For a function that returns 0 once it has filled a buffer. */
static Word fill(const Hook *hook, uint64_t key, Word buffer, size_t size)
{
    Word result = exchange_result(key, (Word)(int)forward_unseen(hook));
    if (result == 0 && buffer)
        shim_answer_exchange(contents_key(key), shim_pointer(buffer), size);
    return result;
}

Word shim_on_machine_number(Hook *hook)
{
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    bool varies = hook->id == HOOK_sched_getcpu || hook->id == HOOK_get_avphys_pages;
    return exchange_result(key_of(hook, !varies, 0), forward_unseen(hook));
}

/* The size of a page, and limits, are needed as they really are. */
Word shim_on_sysconf(Hook *hook)
{
    int name = (int)hook->args[0];
    bool is_hardware = (name >= _SC_NPROCESSORS_CONF && name <= _SC_AVPHYS_PAGES) ||
                       (name >= _SC_LEVEL1_ICACHE_SIZE && name <= _SC_LEVEL4_CACHE_LINESIZE);
    if (!is_hardware || !shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    return exchange_result(key_of(hook, name != _SC_AVPHYS_PAGES, (uint64_t)name),
                           forward_unseen(hook));
}

Word shim_on_machine_name(Hook *hook)
{
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    size_t room = hook->args[1];
    uint64_t key = key_of(hook, true, room);
    Word result = exchange_result(key, (Word)(int)forward_unseen(hook));
    if (result == 0)
        exchange_text(contents_key(key), shim_pointer(hook->args[0]), room);
    return result;
}

Word shim_on_getlogin(Hook *hook)
{
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    uint64_t key = key_of(hook, true, 0);
    const char *name = shim_pointer(forward_unseen(hook));
    Answer answer;
    if (shim_answer_recall(key, &answer))
        return answer.size ? (Word)answer.data : 0;
    shim_answer_keep(key, name, name ? strlen(name) + 1 : 0);
    return (Word)name;
}

Word shim_on_machine_struct(Hook *hook)
{
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    bool is_uname = hook->id == HOOK_uname;
    return fill(hook, key_of(hook, is_uname, 0), hook->args[0],
                is_uname ? sizeof(struct utsname) : sizeof(struct sysinfo));
}

Word shim_on_getloadavg(Hook *hook)
{
    int count = (int)shim_hook_forward(hook);
    if (count > 0 && shim_answer_is_programs(hook->caller))
        shim_answer_exchange(key_of(hook, false, 0), shim_pointer(hook->args[0]),
                             (size_t)count * sizeof(double));
    return (Word)count;
}

#if __GLIBC_PREREQ(2, 29)
Word shim_on_getcpu(Hook *hook)
{
    int result = (int)shim_hook_forward(hook);
    for (int i = 0; i < 2 && result == 0 && shim_answer_is_programs(hook->caller); i++)
        if (hook->args[i])
            shim_answer_exchange(key_of(hook, false, (uint64_t)i), shim_pointer(hook->args[i]),
                                 sizeof(unsigned));
    return (Word)result;
}
#endif

Word shim_on_get_affinity(Hook *hook)
{
    shim_pid_translate_arguments(hook);
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    return fill(hook, key_of(hook, false, hook->args[1]), hook->args[2], hook->args[1]);
}

static bool has_usable_processor(const uint8_t *mask, size_t size)
{
    uint8_t usable[1024] = {0};
    long known = KERNEL(sched_getaffinity, 0, sizeof usable, usable);
    for (long i = 0; i < MIN(known, (long)size); i++)
        if (mask[i] & usable[i])
            return true;
    return false;
}

/* A recorded mask may name only processors that this machine lacks. In a thread's attributes, that
 * would make pthread_create fail. */
Word shim_on_set_affinity(Hook *hook)
{
    shim_pid_translate_arguments(hook);
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    uint64_t key = key_of(hook, false, 0);
    Answer answer;
    bool is_replayed = shim_answer_recall(contents_key(key), &answer);
    shim_answer_keep(contents_key(key), "", 0);
    bool is_skipped = is_replayed && hook->id == HOOK_pthread_attr_setaffinity_np &&
                      hook->args[2] &&
                      !has_usable_processor(shim_pointer(hook->args[2]), hook->args[1]);
    return exchange_result(key, is_skipped ? 0 : (Word)(int)shim_hook_forward(hook));
}

long shim_machine_exchange_syscall(const Hook *hook, long result)
{
    long number = (long)hook->args[0];
    if ((number != SYS_sched_getaffinity && number != SYS_sched_setaffinity) ||
        !shim_answer_is_programs(hook->caller))
        return result;
    size_t room = (unsigned)hook->args[2];
    uint64_t key = base_key(key_of(hook, false, room), &number, sizeof number);
    result = (long)exchange_result(key, (Word)result);
    if (result > 0 && (size_t)result <= room && hook->args[3])
        shim_answer_exchange(contents_key(key), shim_pointer(hook->args[3]), (size_t)result);
    return result;
}

void shim_machine_exchange_processor_name(const Call *call)
{
    if (!shim_answer_is_programs(call->caller))
        return;
    char *name = shim_pointer(call->args[0]);
    exchange_text(shim_answer_common_key("machine", "processor"), name, PROCESSOR_NAME_ROOM);
    *(int *)shim_pointer(call->args[1]) = (int)strlen(name);
}
