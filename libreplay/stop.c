#include "libreplay/stop.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/variables.h"
#include "libreplay/job.h"
#include "libreplay/log.h"

enum { GATE_MICROSECONDS = 20000 };

/* mpirr's commands for gdb put a breakpoint here. */
static __attribute__((noinline)) void stop_for_gdb(void)
{
    __asm__ volatile("" : : : "memory");
}

static bool is_listed(const char *list, int rank)
{
    for (char *end; list && *list; list = end + (*end == ',')) {
        long listed = strtol(list, &end, 10);
        if (end == list)
            base_fatal("MPIRR_DEBUG must be ranks with commas between them, such as 0,3");
        if (listed == rank)
            return true;
    }
    return false;
}

void replay_stop_admit_debugger(void)
{
    /* Under Yama, only a process's ancestors may trace it unless it says otherwise. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (replayer.supervised)
        replayer.slot->stop_address = (uintptr_t)stop_for_gdb;
}

void replay_stop_await_debugger(void)
{
    replayer.is_debugged = true;
    while (!base_process_is_traced(getpid()))
        usleep(GATE_MICROSECONDS);
}

void replay_stop_at_gate(int rank)
{
    if (replayer.is_debugged || !replay_job_is_chosen() ||
        !is_listed(base_variable(VARIABLE_DEBUG), rank))
        return;
    const BoardSlot *slot = replay_log_slot(rank);
    replay_stop_admit_debugger();
    if (!replayer.supervised)
        base_remark("rank %d waits for a debugger: ssh -t %s gdb -p %d", rank, slot->host,
                    (pid_t)slot->identity.pid);
    replay_stop_await_debugger();
}

void replay_stop_here(StopReason reason)
{
    replayer.slot->stop_reason = reason;
    if (replayer.slot->has_breakpoint)
        stop_for_gdb();
    else if (replayer.is_debugged && base_process_is_traced(getpid()))
        raise(SIGTRAP);
}

void replay_stop_if_due(uint64_t *stop, uint64_t now)
{
    if (*stop && now >= *stop) {
        *stop = 0;
        replay_stop_here(STOP_REQUESTED);
    }
}
