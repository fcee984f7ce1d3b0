#include "libshim/core/ending.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libshim/core/agent.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/dispatch.h"
#include "libshim/core/help.h"
#include "libbase/kernel.h"
#include "libbase/now.h"
#include "libbase/spare.h"

enum { ABORT_GRACE_SECONDS = 10 };

/* exit ends in the same system call as _exit does. */
static bool has_exited;

static bool is_ended(const Ending *ending)
{
    if (ending->kind == ENDING_ABORT || ending->kind == ENDING_MPI_ERROR ||
        (ending->kind == ENDING_CRASH && shim.threaded))
        return true;
    return ending->kind != ENDING_NONE && ending->calls == shim.status->calls;
}

/* The kind goes in before the backtrace, which may itself crash. */
bool shim_ending_store(EndingKind kind, int code, const char *text, const void *signal_frame,
                       bool certain)
{
    Ending *ending = &shim.status->ending;
    if (is_ended(ending))
        return false;
    bool is_postdated = certain && !shim.early_report && shim.backend->ending_delay;
    uint64_t delay = is_postdated ? shim.backend->ending_delay(kind, code) : 0;
    Call *call = shim_thread.call;
    shim_thread.call = call ? call : &(Call){0};
    ending->code = code;
    ending->calls = shim.status->calls;
    if (!shim.status->raised) {
        ending->time = base_now(CLOCK_REALTIME) + delay;
        ending->address = 0;
        ending->backtrace.frame_count = 0;
        snprintf(ending->text, sizeof ending->text, "%s", text ? text : "");
    }
    atomic_signal_fence(memory_order_release);
    ending->kind = kind;
    if (!shim.status->raised && (kind != ENDING_EXIT || format_status_failed(shim.status)))
        shim_backtrace_take(signal_frame, &ending->backtrace);
    shim_thread.call = call;
    return true;
}

void shim_ending_note_exception(const char *text, const char *frames)
{
    Ending *ending = &shim.status->ending;
    if (KERNEL(getpid, 0) != shim.rank_pid || shim.status->raised || is_ended(ending))
        return;
    ending->time = base_now(CLOCK_REALTIME);
    ending->raised_after = shim.status->calls;
    snprintf(ending->text, sizeof ending->text, "%s", text);
    shim_backtrace_of_exception(frames, &ending->backtrace);
    atomic_signal_fence(memory_order_release);
    shim.status->raised = true;
    if (shim.backend && shim.backend->exception)
        shim.backend->exception();
}

void shim_ending_watch_early(void (*report)(void))
{
    shim.early_report = report;
    shim.early_pid = report ? (pid_t)KERNEL(getpid, 0) : 0;
    if (report) {
        base_spare_set_aside();
        shim_backtrace_prepare();
    }
}

bool shim_ending_is_watched(void)
{
    long pid = KERNEL(getpid, 0);
    return pid == shim.rank_pid || pid == shim.early_pid;
}

/* A program that ends well without MPI, as after --help, has not failed. */
void shim_ending_tell(bool certain)
{
    shim_help_keep_out();
    if (!shim.early_report)
        shim.backend->ending(certain);
    else if (certain && shim.status->ending.code != 0)
        shim.early_report();
    if (!certain)
        shim_help_let_in();
    shim_agent_flush();
}

void shim_ending_note(EndingKind kind, int code, const char *text)
{
    if (shim_ending_store(kind, code, text, NULL, true))
        shim_ending_tell(true);
}

void shim_ending_note_abrupt_exit(int status)
{
    shim.exits_abruptly = true;
    if (!has_exited)
        shim_ending_note(ENDING_EXIT, status, NULL);
}

void shim_ending_await(void)
{
    for (unsigned left = ABORT_GRACE_SECONDS; left > 0;)
        left = sleep(left);
    _exit(shim.status->ending.code);
}

static void on_fork(void)
{
    shim_dispatch_enable(false);
    shim.backend->forked();
}

void shim_ending_watch(void)
{
    shim.rank_pid = getpid();
    base_spare_set_aside();
    shim_backtrace_prepare();
    pthread_atfork(NULL, NULL, on_fork);
}

static void on_process_exit(int code, void *unused)
{
    (void)unused;
    if (shim.early_report && shim_ending_is_watched())
        shim_ending_note(ENDING_EXIT, code & 0xff, NULL);
    if (getpid() != shim.rank_pid)
        return;
    has_exited = true;
    shim_output_finish();
    shim_ending_note(ENDING_EXIT, code & 0xff, NULL);
    shim_side_output_exit(code & 0xff);
    shim_agent_flush();
}

/* Registered before the program's own, this runs after them: they may still call MPI. */
static __attribute__((constructor)) void watch_exit(void)
{
    on_exit(on_process_exit, NULL);
}
