#include "libshim/os/answer.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "libshim/core/modules.h"

/* getdents64 is seldom given more; if it fills more, that listing is not recorded. */
enum { MOST_ANSWERED = 256 << 10 };

atomic_bool shim_answers_are_on;

static struct {
    atomic_bool has_started;
} answers;

static __attribute__((constructor)) void note_start(void)
{
    answers.has_started = true;
}

/* The executable's own constructors come after the preload's, so what calls from there any sooner
 * is an allocator or a sanitizer that is not ready for the record to be opened. */
static void start_early(const void *caller)
{
    if (shim.is_in_job && !shim_thread.in_clock && shim_module_kind(caller) <= MODULE_BINDING &&
        !shim_module_is_same(caller, shim_pointer(getauxval(AT_ENTRY))) &&
        !atomic_exchange(&answers.has_started, true))
        shim_side_answers_start();
}

/* shim_answer_is_wanted may call getpid, so the caller is checked first. */
bool shim_answer_is_programs(const void *caller)
{
    int saved = errno;
    if (UNLIKELY(!answers.has_started))
        start_early(caller);
    errno = saved;
    return shim_answers_are_on && !shim_thread.call && !shim_thread.in_clock &&
           shim_module_kind(caller) <= MODULE_BINDING && shim_answer_is_wanted();
}

/* How many bytes a call with this result puts in its buffer; SIZE_MAX if they would not fit. */
static size_t filled_size(Syscall *syscall, int64_t result)
{
    const Word *room = shim_syscall_arg(syscall, 'n');
    if (result < 0 || !shim_syscall_arg(syscall, 'b'))
        return 0;
    if (room)
        return result <= (unsigned)*room ? (size_t)result : SIZE_MAX;
    return syscall->number == SYS_statx ? sizeof(struct statx) : sizeof(struct stat);
}

bool shim_answer_recall_syscall(Syscall *syscall, uint64_t key)
{
    Answer answer;
    if (!shim_answer_recall(key, &answer) || answer.size < sizeof(int64_t))
        return false;
    const int64_t *result = answer.data;
    size_t size = answer.size - sizeof *result;
    if (size != filled_size(syscall, *result))
        return false;
    if (size)
        memcpy(shim_pointer(*shim_syscall_arg(syscall, 'b')), result + 1, size);
    syscall->result = *result;
    return true;
}

void shim_answer_keep_syscall(Syscall *syscall, uint64_t key)
{
    int64_t answer[1 + MOST_ANSWERED / sizeof(int64_t)];
    answer[0] = syscall->result;
    size_t size = filled_size(syscall, syscall->result);
    if (size && size <= MOST_ANSWERED)
        memcpy(answer + 1, shim_pointer(*shim_syscall_arg(syscall, 'b')), size);
    shim_answer_keep(key, answer, size <= MOST_ANSWERED ? sizeof *answer + size : 0);
}
