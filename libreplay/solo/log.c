#include "libreplay/solo/log.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libreplay/os/clock.h"
#include "libreplay/os/sync.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/bind.h"
#include "libshim/core/dispatch.h"
#include "libshim/core/modules.h"
#include "libshim/core/process.h"
#include "libreplay/os/output.h"

enum { YIELDS = 1000, NAP_MICROSECONDS = 200 };

/* For tools/debug/solo.py, which finds these three by name. */
EXPORTED struct {
    uint64_t reason, call;
    const char *name;
} mpirr_solo_position;

/* Empty functions, of which call N runs number N % CALL_STOPS. A breakpoint there stops at that
 * call with few false hits, and without a change to the rank, whose past must run the same again.
 */
enum { CALL_STOPS = 1024, CALL_STOP_BYTES = 8 };
extern const char mpirr_solo_calls[];
__asm__(".pushsection .text\n.globl mpirr_solo_calls\n.type mpirr_solo_calls, %function\n"
        ".balign 8\nmpirr_solo_calls:\n.cfi_startproc\n.rept 1024\n"
#if defined(__x86_64__)
        "endbr64\n"
#else
        "hint 34\n"
#endif
        "ret\n.balign 8\n.endr\n.cfi_endproc\n"
        ".size mpirr_solo_calls, . - mpirr_solo_calls\n.popsection\n");

EXPORTED void mpirr_solo_stop(void);
__attribute__((noinline)) void mpirr_solo_stop(void)
{
    __asm__ volatile("" : : : "memory");
}

void solo_log_stop(StopReason reason)
{
    mpirr_solo_position.reason = reason;
    mpirr_solo_stop();
}

static void check_origin(void)
{
    const char *abi = format_meta_get(&solo.file.meta, "abi", "");
    if (strcmp(abi, shim_binding->abi) != 0)
        base_fatal(
            "%s was made with an MPI of the %s family, and the program now has one of the %s "
            "family",
            solo.file.path, abi, shim_binding->abi);
    Module program = {0};
    shim_module_program(&program);
    solo.rebuilt = strcmp(program.build_id, format_meta_get(&solo.file.meta, "build_id", "")) != 0;
}

static void report(BoardSlot *slot, char *text)
{
    fflush(stdout);
    shim_backtrace_take(NULL, &slot->status.ending.backtrace);
    FILE *out = fmemopen(slot->message, sizeof slot->message - 1, "w");
    if (!out)
        base_fatal("out of memory");
    for (char *line; (line = strsep(&text, "\n"));)
        fprintf(out, "  %s\n", line);
    if (solo.rebuilt)
        fputs("  The program is not the build that was recorded.\n", out);
    fclose(out);
    slot->status.calls = shim.status->calls;
    slot->state = BOARD_DIVERGED;
    if (!solo.supervised)
        base_remark("rank %d left the extract at call %" PRIu64 "\n%.*s", solo.file.rank,
                    shim.status->calls, (int)strlen(slot->message) - 1, slot->message);
    solo_log_stop(STOP_DIVERGED);
}

/* Nothing that the rank is given depends on what it sends, so it can go on. The report takes a
 * second slot. */
static void report_data(void)
{
    extract.differs = NULL;
    uint64_t first = extract_first_unchecked();
    char *what = first == shim.status->calls
                     ? base_format("The data that %s sends", format_call_name(shim_thread.call->id))
                     : base_format("Some data sent since call %" PRIu64, first);
    char *text =
        base_format("%s differs from the job's. The rank goes on, with no more such checks.\n"
                    "Uninitialised bytes and pointers differ too; --no-verify skips the check.",
                    what);
    BoardSlot *slot = shim_process_map_slot(1);
    BoardSlot *own = slot ? NULL : base_alloc(1, sizeof *own);
    report(slot ? slot : own, text);
    free(own);
    free(text);
    free(what);
}

void solo_log_open(void)
{
    RankFile *file = &solo.file;
    if (!format_extract_open(file, shim_process_record_dir()))
        base_fatal("%s", file->problem);
    check_origin();
    BoardSlot *slot = shim_process_map_slot(0);
    solo.supervised = slot;
    solo.slot = slot ? slot : base_alloc(1, sizeof *slot);
    if (solo.slot->state != BOARD_ABSENT && kill((pid_t)solo.slot->identity.pid, 0) == 0)
        base_fatal("the command has started MPI in a second process; run the program of %s without "
                   "a launcher",
                   file->path);
    *solo.slot =
        (BoardSlot){.state = BOARD_RUNNING, .identity = base_identity_own(), .idle_is_exact = true};
    shim.status = &solo.slot->status;
    if (slot)
        shim_process_open_thread_table(0, slot);

    solo.totals.notes = (uint64_t)format_meta_number(&file->meta, "notes", 0);
    solo.totals.digest = (uint32_t)format_meta_number(&file->meta, "sent_digest", 0);
    solo.slot->exhausted = solo_log_is_over();
    replay_clock_open(file);
    replay_sync_open(solo.slot, false);
    replay_output_open(file, &solo.slot->output, solo.supervised);
    extract_open_to_serve(file);
    extract.differs = base_variable_flag(VARIABLE_VERIFY, true) ? report_data : NULL;
    long long buffering = format_meta_number(&file->meta, "buffering", _IOFBF);
    if (buffering == _IONBF || buffering == _IOLBF)
        setvbuf(stdout, NULL, (int)buffering, 0);
}

/* A debugger's shell or valgrind's launcher is not the program. A rebuilt one may have any name. */
const RankFile *replay_clock_guess_file(void)
{
    const char *path = shim_process_is_descendant() ? NULL : shim_process_path(VARIABLE_DIR);
    Meta meta = {0};
    if (path)
        format_meta_read_first(path, &meta);
    bool is_rank =
        meta.size && (dlsym(RTLD_DEFAULT, "PMPI_Get_version") || shim_process_resembles(&meta));
    format_meta_free(&meta);
    return is_rank && format_extract_open(&solo.early_file, path) ? &solo.early_file : NULL;
}

void replay_clock_caveat(const char *remark)
{
    solo.slot->caveats |= CAVEAT_CLOCKS;
    base_remark("%s", remark);
}

void replay_sync_fail(const char *text)
{
    if (!solo.slot)
        base_fatal("%s", text);
    extract_fail("%s", text);
}

void solo_log_reach_call(const Call *call)
{
    uint64_t number = mpirr_solo_position.call;
    mpirr_solo_position.call = shim.status->calls;
    mpirr_solo_position.name = format_call_name(call->id);
    while (number++ < mpirr_solo_position.call)
        ((void (*)(void))(mpirr_solo_calls + number % CALL_STOPS * CALL_STOP_BYTES))();
}

void solo_log_await_turn(uint64_t thread, uint64_t tries)
{
    BoardSlot *slot = solo.slot;
    slot->turn_thread = thread;
    slot->awaits_turn = true;
    slot->idle++;
    shim_unlock();
    if (tries < YIELDS)
        sched_yield();
    else
        usleep(NAP_MICROSECONDS);
    shim_lock();
}

void solo_log_check_end(void)
{
    if (extract.differs && solo_log_is_over() && extract.totals.digest != solo.totals.digest)
        report_data();
}

void solo_log_park(void)
{
    fflush(NULL);
    solo.slot->exhausted = true;
    solo.slot->state = BOARD_PARKED;
    if (!solo.supervised)
        base_remark("rank %d has reached the end of its extract at call %" PRIu64, solo.file.rank,
                    shim.status->calls);
    solo_log_stop(STOP_PARKED);
    _exit(EXIT_HANG);
}

void extract_fail(const char *format, ...)
{
    char text[sizeof solo.slot->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report(solo.slot, text);
    _exit(EXIT_MPIRR);
}
