/* A rank that ends without running its exit handlers: by _exit, by quick_exit, or in a sanitizer.
 */
#include "libshim/core/ending.h"
#include "libshim/core/stack.h"
#include "libshim/core/thread.h"
#include "libshim/os/syscalls.h"

static void note_exit(void *call)
{
    shim_ending_note_abrupt_exit((int)((Syscall *)call)->args[0] & 0xff);
}

/* One of MPI's threads ends the rank when the launcher has gone, which is no fault of the rank's.
 */
bool shim_sys_exit(Syscall *call)
{
    if (shim_ending_is_watched() && shim_thread_is_named())
        shim_stack_run(note_exit, call);
    return false;
}

/* When mpirr ends the process, that is not how the program ended. So the preload has an _exit of
 * its own, which is not exported. */
__attribute__((visibility("hidden"))) _Noreturn void shim_exit(int status) __asm__("_exit");
void shim_exit(int status)
{
    for (;;)
        KERNEL(exit_group, status);
}
