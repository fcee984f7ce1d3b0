#include "librecord/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libformat/jobs.h"
#include "librecord/os/clock.h"
#include "librecord/os/files.h"
#include "librecord/os/sync.h"
#include "libshim/core/agent.h"
#include "libshim/core/process.h"
#include "libshim/core/thread_status.h"
#include "libshim/os/cycles.h"
#include "libshim/core/warning.h"
#include "libshim/output/output.h"

/* Sends follow from what was received, so they are logged only to catch a replay that strays.
 * Once this many have surprised the model, a digest does that job in far fewer bytes. */
enum { SEND_SURPRISES_BEFORE_FOLDING = 2048 };

/* A full disk is no reason to end the job. Without the command, a folder that has this rank may be
 * of any earlier run. */
static void give_up(const char *dir, int rank, int error)
{
    if (error == EEXIST && !base_variable(VARIABLE_SUPERVISED))
        base_fatal("%s holds a record of rank %d already, and a record is never overwritten", dir,
                   rank);
    if (error != EEXIST && error != ENOSPC && error != EDQUOT)
        base_fatal("cannot start the record of rank %d in %s: %s", rank, dir, strerror(error));
    base_remark("RANK %d IS NOT RECORDED: cannot write in %s: %s\n  The job goes on.", rank, dir,
                strerror(error));
    format_writer_open_stopped(&recorder.writer, error);
}

/* False if a job that runs at the same time has just taken the name. */
static bool open_writer(int job, bool overlaps, int rank, const Meta *common)
{
    const char *tails = shim_process_path(VARIABLE_TAIL_DIR);
    char *dir = format_jobs_folder(shim_process_record_dir(), job);
    char *tail_dir = format_jobs_folder(tails ? tails : shim_process_record_dir(), job);
    Meta meta = {0};
    format_meta_add_all(&meta, common);
    if (job > 1)
        format_meta_add_number(&meta, "job", job);
    if (overlaps)
        format_meta_add_number(&meta, "overlaps", 1);
    if (tails) {
        format_meta_add(&meta, "tail_dir", tail_dir);
        base_make_private_folder(tails);
    }
    base_make_private_folder(shim_process_record_dir());
    base_make_private_folder(dir);
    base_make_private_folder(tail_dir);
    int error = format_writer_open(&recorder.writer, dir, tail_dir, rank, &meta) ? 0 : errno;
    bool is_taken = error == EEXIST && base_variable(VARIABLE_SUPERVISED) &&
                    access(recorder.writer.path, F_OK) == 0;
    if (error && !is_taken)
        give_up(dir, rank, error);
    format_meta_free(&meta);
    free(tail_dir);
    free(dir);
    return !is_taken;
}

/* Returns the job's number. */
static int join_job(int rank, Meta *meta)
{
    int job = 1;
    bool overlaps = false;
    if (base_variable(VARIABLE_SUPERVISED)) {
        job = format_jobs_choose(shim_process_record_dir(), rank,
                                 (int)format_meta_number(meta, "size", 0), &overlaps);
        format_meta_add_number(meta, "supervised", 1);
    }
    for (; !open_writer(job, overlaps, rank, meta); job++)
        overlaps = true;
    return job;
}

/* The ranks cannot talk, so the one that creates the marker file speaks for all. */
static bool claim_warning(const char *name)
{
    int saved = errno;
    const char *file = recorder.writer.path;
    char *dir = base_format("%.*swarnings", (int)(basename(file) - file), file);
    char *path = base_format("%s/%s", dir, name);
    mkdir(dir, 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool claimed = fd >= 0 || errno != EEXIST;
    if (fd >= 0)
        close(fd);
    free(path);
    free(dir);
    errno = saved;
    return claimed;
}

static void log_unpatched(const char *module, unsigned count)
{
    if (recorder.writer.stopped)
        return;
    Meta meta = {0};
    char *value = base_format("%u %s", count, module);
    format_meta_add(&meta, "unpatched", value);
    format_writer_add_meta(&recorder.writer, &meta);
    format_meta_free(&meta);
    free(value);
    if (claim_warning("rdtsc"))
        base_remark("warning: %s reads the cycle counter at %u place%s that cannot be patched; "
                    "those reads are not recorded, so a replay may differ",
                    module, count, count == 1 ? "" : "s");
}

/* Or the rank would seem to have been killed. */
static void note_lack_of_memory(void)
{
    recorder.writer.tail->status.stopped_errno = ENOMEM;
}

void record_log_open(int rank, Meta *meta)
{
    const char *run = base_variable(VARIABLE_RUN);
    recorder.verify = base_variable_flag(VARIABLE_VERIFY, false);
    format_meta_add(meta, "run", run ? run : "");
    format_meta_add_number(meta, "verify", recorder.verify);
    format_meta_add_number(meta, "clocks", base_variable_flag(VARIABLE_CLOCKS, true));
    bool has_cycles = base_variable_flag(VARIABLE_CLOCKS, true) && shim_cycles_patch();
    format_meta_add_number(meta, "cycles", has_cycles);
    format_meta_add_number(meta, "files", record_files_are_wanted());
    format_meta_add_number(meta, "threads", record_sync_is_wanted());
    format_meta_add_number(meta, "output", shim_output.is_on);
    shim_process_describe(meta);

    shim_agent_enrol(join_job(rank, meta), rank);
    shim.status = &recorder.writer.tail->status;
    base_out_of_memory_observer = note_lack_of_memory;
    if (!recorder.writer.stopped)
        shim_thread_status_open(base_format(THREAD_FILE_FORMAT, recorder.writer.tail_path), NULL);
    record_clock_open(&recorder.writer);
    record_sync_open(&recorder.writer);
    shim_cycles_watch_unpatched(log_unpatched);
    record_files_open();
}

void record_log_open_early(const char *dir, int rank, Meta *meta)
{
    const char *run = base_variable(VARIABLE_RUN);
    format_meta_add(meta, "run", run ? run : "");
    format_meta_add_number(meta, "before_init", 1);
    format_meta_add_number(meta, "clocks", base_variable_flag(VARIABLE_CLOCKS, true));
    format_meta_add_number(meta, "files", record_files_are_wanted());
    format_meta_add_number(meta, "threads", record_sync_is_wanted());
    shim_process_describe(meta);
    base_make_private_folder(dir);
    if (!format_writer_open(&recorder.writer, dir, dir, rank, meta))
        return;
    recorder.writer.tail->status = *shim.status;
    record_clock_open(&recorder.writer);
    record_clock_close();
    record_sync_open(&recorder.writer);
    record_sync_close();
    format_writer_close(&recorder.writer);
}

void record_log_catch_up(void)
{
    if (recorder.unlogged_polls) {
        format_stream_append_with(RECORD_CALLS, (Event){.kind = EVENT_POLLS, .flags = FLAG_VALUE},
                                  recorder.unlogged_polls, NULL);
        recorder.unlogged_polls = 0;
    }
    if (shim.threaded && shim_thread.name != recorder.thread) {
        recorder.thread = shim_thread.name;
        format_stream_append(RECORD_CALLS,
                             (Event){.kind = EVENT_THREAD, .bytes = (int64_t)recorder.thread});
    }
}

void record_log_value(Event event, uint64_t value)
{
    record_log_catch_up();
    event.flags |= FLAG_VALUE;
    format_stream_append_with(RECORD_CALLS, event, value, NULL);
}

void record_log_serialized_call(void)
{
    if (shim_thread.name == recorder.thread)
        return;
    recorder.thread = shim_thread.name;
    record_log_value((Event){.kind = EVENT_THREAD, .bytes = (int64_t)recorder.thread},
                     shim.status->calls);
}

void record_log_after_polls(Event event)
{
    if (UNLIKELY(shim.threaded && shim_thread.name != recorder.thread)) {
        record_log(event);
        return;
    }
    event.flags |= FLAG_POLLED;
    format_stream_append_with(RECORD_CALLS, event, recorder.unlogged_polls, NULL);
    recorder.unlogged_polls = 0;
}

void record_log_check(void)
{
    record_log_value((Event){.kind = EVENT_CHECK}, shim.status->digest);
}

void record_log_count_surprise(void)
{
    if (++recorder.send_surprises < SEND_SURPRISES_BEFORE_FOLDING || shim.threaded)
        return;
    record_log((Event){.kind = EVENT_FOLD});
    recorder.folding = true;
}

void record_log_warning(CallId call)
{
    if (recorder.warned[call])
        return;
    recorder.warned[call] = true;
    bool announces = claim_warning(format_call_name(call));
    record_log((Event){.kind = EVENT_WARNING, .call = (uint16_t)call, .index = announces});
    if (announces)
        shim_warn_unreproduced(call);
}
