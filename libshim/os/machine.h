/* What a program learns of the machine that it runs on. This is the main header of these modules:
 *
 *     machine.c      the host's name, its processors and its memory
 *     pid.c          process and thread ids
 *     procfs.c       files under /proc and /sys
 *     temporary.c    names that libc makes up
 *     environment.c  variables, and python_environment.c for os.environ
 *
 * A seed made of the pid, or a block size made of the number of cores, must be the same in a
 * replay. So the program gets the recorded answers (answer.h). MPI, mpirr and libc have to work on
 * today's machine, and get real ones; so do a rank's children.
 */
#ifndef LIBSHIM_OS_MACHINE_H
#define LIBSHIM_OS_MACHINE_H

#include "libshim/os/hooks.h"

/* Logs or replaces what `syscall` gave, if it was about the processors, as LLVM's OpenMP asks. */
long shim_machine_exchange_syscall(const Hook *hook, long result);

#endif
