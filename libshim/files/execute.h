/* Keeps a new program inside the private tree. It needs the preload, even if its parent has cleared
 * the environment; and one that does without libc is put under the guard. */
#ifndef LIBSHIM_FILES_EXECUTE_H
#define LIBSHIM_FILES_EXECUTE_H

#include "libshim/files/files.h"

typedef struct {
    char path[PATH_MAX]; /* where the program is; empty if that is where the call says */
    int error;
    bool bypasses_libc;
} Execution;

void shim_execution_prepare(Execution *execution, const Place *program);

/* As a handler of os/syscalls.h. */
bool shim_execution_make(const Execution *execution, Syscall *call);

#endif
