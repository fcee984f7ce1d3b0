/* The system calls that write to a descriptor with MARK_OUTPUT. */
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "libshim/core/python.h"
#include "libshim/core/stack.h"
#include "libshim/core/state.h"
#include "libshim/core/thread.h"
#include "libshim/os/descriptors.h"
#include "libshim/output/output.h"

typedef struct {
    Output *output;
    int64_t offset;
    const struct iovec *parts;
    size_t size;
} Written;

static Output *output_of(Syscall *call)
{
    int fd = (int)*shim_syscall_arg(call, 'd');
    return shim_output.is_on && shim_descriptor_has(fd, MARK_OUTPUT) ? shim_descriptor_output(fd)
                                                                     : NULL;
}

/* From glibc 2.41 on, a thread that is blocked is cancelled only at libc's own instruction, unless
 * it asks for asynchronous cancellation. Older ones ask for that around every such call. */
static void make_cancellable(Syscall *call)
{
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type); /* NOLINT(cert-pos47-c) */
    shim_syscall_make(call);
    pthread_setcanceltype(type, &type);
}

static void add_parts(void *context)
{
    Written *written = context;
    for (const struct iovec *part = written->parts; written->size; part++) {
        size_t size = MIN(part->iov_len, written->size);
        shim_output_add(written->output, written->offset, part->iov_base, size);
        written->size -= size;
        written->offset += written->offset < 0 ? 0 : (int64_t)size;
    }
}

/* Where an append lands depends on other processes. */
static int64_t offset_of(const Syscall *call, bool is_positioned)
{
    int fd = (int)call->args[0];
    if (shim_descriptor_has(fd, MARK_APPENDS))
        return OUTPUT_APPEND;
    return is_positioned ? (int64_t)call->args[3] : KERNEL(lseek, fd, 0, SEEK_CUR) - call->result;
}

/* UCX logs to the standard output, in lines such as "[TIME] [HOST:PID:THREAD] ...". Those are not
 * the program's result. Its callbacks also run inside MPI's calls, so the text must tell. */
static bool is_log_of_mpi(const Syscall *call)
{
    const char *text = shim_pointer(call->args[1]);
    size_t size = (size_t)call->result;
    static const char mark[] = " UCX  ";
    return shim_thread.call && call->number == SYS_write && text[0] == '[' &&
           memchr(text, '\n', size) == text + size - 1 && memmem(text, size, mark, sizeof mark - 1);
}

bool shim_sys_write(Syscall *call)
{
    if (UNLIKELY((int)call->args[0] == DESCRIPTOR_OF_PYTHON) &&
        shim_python_take(shim_pointer(call->args[1]), call->args[2])) {
        call->result = (long)call->args[2];
        return true;
    }
    Output *output = output_of(call);
    bool is_standard = output == shim_output.standard;
    if (shim_output.onlooker && (is_standard || !output) &&
        shim_descriptor_has((int)call->args[0], MARK_OUTPUT) && !shim_descriptors_are_borrowed())
        shim_output.onlooker(call, !output);
    if (!output || (is_standard && shim_descriptors_are_borrowed()))
        return false;
    if (call->number == SYS_pwritev2 && (int)call->args[5])
        return shim_sys_write_unseen(call);
    if (call->number == SYS_pwritev2)
        call->number = (long)call->args[3] == -1 ? SYS_writev : SYS_pwritev;
    if (is_standard && shim.has_threads)
        make_cancellable(call);
    else
        shim_syscall_make(call);
    if (call->result <= 0 || (is_standard && is_log_of_mpi(call)))
        return true;
    bool is_vector = call->number == SYS_writev || call->number == SYS_pwritev;
    struct iovec whole = {shim_pointer(call->args[1]), call->args[2]};
    Written written = {output,
                       offset_of(call, call->number == SYS_pwrite64 || call->number == SYS_pwritev),
                       is_vector ? whole.iov_base : &whole, (size_t)call->result};
    shim_stack_run(add_parts, &written);
    return true;
}

bool shim_sys_write_unseen(Syscall *call)
{
    Output *output = output_of(call);
    if (output)
        shim_output_flag(output, OUTPUT_HAS_UNSEEN);
    return false;
}

bool shim_sys_resize(Syscall *call)
{
    Output *output = output_of(call);
    if (output && output != shim_output.standard)
        shim_output_add_fact(output, call->args[1]);
    return false;
}
