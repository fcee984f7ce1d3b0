/* The live process: the one that really makes system calls, and whose events are logged (log.h).
 *
 * It only ever moves forward. Its threads run one at a time and change places at system calls, so
 * the log fixes all that they do. What the log cannot hold, such as a signal that comes between two
 * instructions, is done by the last four functions, and the caller takes a checkpoint on each
 * side.
 */
#ifndef TOOLS_REVERSE_LIVE_H
#define TOOLS_REVERSE_LIVE_H

#include "tools/reverse/process.h"

Trap reverse_live_resume(Process *live, Resume *resume);

/* After TRAP_EXIT: as from waitpid. */
int reverse_live_status(void);

/* After TRAP_BARRIER: whether the call ends the rank. */
bool reverse_live_is_ending(const Process *live);

typedef enum { PASSED, PASSED_EXEC, PASSED_EXIT } Passed;

/* Makes that call. After an exec, the log and all copies are of no more use. */
Passed reverse_live_pass_barrier(Process *live);

/* Takes the running thread to the first instruction of its handler. */
Passed reverse_live_deliver(Process *live, const siginfo_t *signal);

/* Whether another thread could run, and making it the running one. */
bool reverse_live_can_switch(Process *live);
void reverse_live_switch(Process *live);

#endif
