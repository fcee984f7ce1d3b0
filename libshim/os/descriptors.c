#include "libshim/os/descriptors.h"

#include <fcntl.h>
#include <pthread.h>

enum { CLOSE_RANGE_ONLY_ON_EXEC = 1 << 2 };

static struct {
    long owner;       /* the process whose descriptors these are */
    _Atomic long end; /* past the highest that was ever marked */
    uint64_t keys[DESCRIPTOR_LIMIT];
    void *outputs[DESCRIPTOR_LIMIT];
} descriptors;

static void take_ownership(void)
{
    descriptors.owner = KERNEL(getpid, 0);
}

void shim_descriptors_start(void)
{
    take_ownership();
    pthread_atfork(NULL, NULL, take_ownership);
}

bool shim_descriptors_are_borrowed(void)
{
    return KERNEL(getpid, 0) != descriptors.owner;
}

void shim_descriptor_mark(long fd, unsigned marks, uint64_t key)
{
    if ((unsigned long)fd >= DESCRIPTOR_LIMIT || !(marks | shim_descriptor_marks[fd]) ||
        shim_descriptors_are_borrowed())
        return;
    descriptors.keys[fd] = key;
    shim_descriptor_marks[fd] = (uint8_t)marks;
    while (descriptors.end <= fd)
        descriptors.end = fd + 1;
}

uint64_t shim_descriptor_key(long fd)
{
    return descriptors.keys[fd];
}

void shim_descriptor_set_output(long fd, void *output, unsigned marks)
{
    if ((unsigned long)fd >= DESCRIPTOR_LIMIT || shim_descriptors_are_borrowed())
        return;
    descriptors.outputs[fd] = output;
    shim_descriptor_mark(fd, shim_descriptor_marks[fd] | MARK_OUTPUT | marks, descriptors.keys[fd]);
}

void *shim_descriptor_output(long fd)
{
    return descriptors.outputs[fd];
}

/* The number may be given to another thread as soon as it is closed. */
bool shim_sys_close(Syscall *call)
{
    shim_descriptor_mark((int)call->args[0], 0, 0);
    return false;
}

bool shim_sys_close_range(Syscall *call)
{
    for (long fd = (unsigned)call->args[0]; fd <= (unsigned)call->args[1] && fd < descriptors.end;
         fd++)
        if (!(call->args[2] & CLOSE_RANGE_ONLY_ON_EXEC))
            shim_descriptor_mark(fd, 0, 0);
    return false;
}

bool shim_sys_duplicate(Syscall *call)
{
    int command = (int)call->args[1];
    if (call->number == SYS_fcntl && command != F_DUPFD && command != F_DUPFD_CLOEXEC)
        return false;
    int from = (int)call->args[0];
    bool is_marked = shim_descriptor_has(from, MARK_ANY);
    shim_descriptor_mark(shim_syscall_make(call), is_marked ? shim_descriptor_marks[from] : 0,
                         is_marked ? descriptors.keys[from] : 0);
    if (shim_descriptor_has(from, MARK_OUTPUT))
        shim_descriptor_set_output(call->result, descriptors.outputs[from], 0);
    return true;
}
