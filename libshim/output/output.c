#include "libshim/output/output.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>

#include "libbase/path.h"
#include "libshim/core/ending.h"
#include "libshim/core/process.h"
#include "libshim/core/thread.h"
#include "libshim/os/descriptors.h"
#include "libshim/output/digest.h"

enum { POOL_SIZE = 1 << 18 };

struct Output {
    Digest digest;
    uint64_t size, facts;
    _Atomic unsigned flags;
    const ShimThread *_Atomic holder;
    Output *_Atomic next;
    char name[];
};

ShimOutput shim_output;

static struct {
    const ShimThread *_Atomic holder;
    Table by_name;
    Output *last;
    char *pool;
    size_t room;
} outputs;

typedef struct {
    const ShimThread *_Atomic *holder;
    bool blocks_signals;
    uint64_t mask;
} Hold;

/* Blocking signals keeps out handlers and cancellation. False if this thread holds it already. */
static bool take(Hold *hold)
{
    if (*hold->holder == &shim_thread)
        return false;
    if (hold->blocks_signals)
        KERNEL(rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, &hold->mask, sizeof hold->mask);
    for (const ShimThread *none = NULL;
         !atomic_compare_exchange_weak(hold->holder, &none, &shim_thread); none = NULL)
        KERNEL(sched_yield, 0);
    return true;
}

static void release(Hold *hold)
{
    atomic_store_explicit(hold->holder, NULL, memory_order_release);
    if (hold->blocks_signals)
        KERNEL(rt_sigprocmask, SIG_SETMASK, &hold->mask, NULL, sizeof hold->mask);
}

static Output *make(const char *name)
{
    size_t size = roundup(sizeof(Output) + strlen(name) + 1, _Alignof(Output));
    if (size > outputs.room)
        outputs.pool = base_pages(outputs.room = MAX(size, POOL_SIZE));
    Output *output = (void *)(outputs.pool + (outputs.room -= size));
    memcpy(output->name, name, strlen(name) + 1);
    if (outputs.last)
        outputs.last->next = output;
    return outputs.last = output;
}

Output *shim_output_open(const char *name, unsigned flags)
{
    Hold hold = {&outputs.holder, true, 0};
    take(&hold);
    uint64_t key = base_key_of_text(flags & OUTPUT_IS_MPI_IO, name);
    TableSlot *slot = base_table_put(&outputs.by_name, key, NULL);
    if (!slot->values[0])
        slot->values[0] = (Word)make(name);
    release(&hold);
    Output *output = shim_pointer(slot->values[0]);
    shim_output_flag(output, flags);
    return output;
}

void shim_output_flag(Output *output, unsigned flags)
{
    output->flags |= flags;
}

static void stop(void)
{
    shim_output.is_on = false;
}

void shim_output_start(void)
{
    if (shim_process_is_descendant())
        return;
    shim_output.standard = shim_output_open("", 0);
    shim_descriptor_set_output(STDOUT_FILENO, shim_output.standard, MARK_APPENDS);
    pthread_atfork(NULL, NULL, stop);
    shim_output.is_on = true;
}

void shim_output_opened(long fd, const char *path, int flags, unsigned mode)
{
    if (!shim_output.is_on || fd < 0 || (flags & O_ACCMODE) == O_RDONLY || shim_thread.call ||
        !shim_thread_is_named() || strstr(path, "/__pycache__/"))
        return;
    bool can_be_mapped = (flags & O_ACCMODE) == O_RDWR;
    bool is_temporary = flags & O_EXCL && can_be_mapped && (mode & ALLPERMS) == (S_IRUSR | S_IWUSR);
    const char *rest = base_path_below(path, shim_process_start_dir());
    Output *output = shim_output_open(rest && *rest ? rest + 1 : path,
                                      (can_be_mapped ? OUTPUT_HAS_UNSEEN : 0) |
                                          (is_temporary ? OUTPUT_IS_TEMPORARY : 0));
    shim_descriptor_set_output(fd, output, flags & O_APPEND ? MARK_APPENDS : 0);
}

static void add_text(const void *data, size_t size)
{
    size = MIN(size, sizeof shim_output.text - shim_output.text_size);
    if (size == 0)
        return;
    memcpy(shim_output.text + shim_output.text_size, data, size);
    shim_output.text_size += size;
    shim_side_output_grew();
}

/* Blocking signals would double the cost of a small write to a file. */
void shim_output_add(Output *output, int64_t offset, const void *data, size_t size)
{
    Hold hold = {&output->holder, shim.has_threads || output == shim_output.standard, 0};
    if (!take(&hold)) {
        shim_output_flag(output, OUTPUT_IS_SPOILT);
        return;
    }
    shim_digest_write(&output->digest, offset < 0 ? output->size : (uint64_t)offset, data, size);
    output->size += size;
    if (output == shim_output.standard)
        add_text(data, size);
    release(&hold);
}

void shim_output_add_fact(Output *output, uint64_t fact)
{
    __atomic_fetch_add(&output->facts, base_key(0, &fact, sizeof fact), __ATOMIC_RELAXED);
}

Output *shim_output_next(const Output *previous)
{
    return previous ? previous->next : shim_output.standard;
}

const char *shim_output_name(const Output *output)
{
    return output->name;
}

uint64_t shim_output_size(const Output *output)
{
    return output->size;
}

OutputSum shim_output_sum(Output *output)
{
    Hold hold = {&output->holder, true, 0};
    if (!take(&hold))
        return (OutputSum){.flags = output->flags | OUTPUT_IS_SPOILT};
    OutputSum sum = {output->size, shim_digest_value(&output->digest) + output->facts,
                     output->flags};
    release(&hold);
    return sum;
}

/* glibc's fcloseall is the very function that exit calls after its handlers. It closes nothing. */
void shim_output_finish(void)
{
    if (!shim_output.is_on || shim_thread.call)
        return;
    fcloseall();
    stop();
    shim_side_output_finished();
}
