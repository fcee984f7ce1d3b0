#include "tools/supervise/record_job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "libformat/inventory.h"
#include "libformat/jobs.h"
#include "tools/launch/diagnose.h"
#include "tools/launch/input.h"
#include "tools/launch/launcher.h"
#include "tools/supervise/early.h"
#include "tools/supervise/other_files.h"
#include "tools/supervise/record_watch.h"
#include "tools/supervise/seal.h"
#include "tools/util/folder.h"
#include "tools/util/terminal.h"

struct Recording {
    char *name, *dir, *tail_dir, *run;
    bool made_dir;
    Words command;
    const Tree *tree;   /* or NULL */
    BlockFile job_file; /* locked while the job runs */
    Input input;
    Watch watch;
};

static bool make_folder(Recording *recording, const char *wanted)
{
    char *name = recording->name =
        wanted ? base_format("%s", wanted) : tool_folder_make_numbered(NULL);
    if (!name)
        return false;
    for (size_t end = strlen(name); end > 1 && name[end - 1] == '/'; end--)
        name[end - 1] = '\0';
    int error = !wanted || base_make_private_folder(name) ? 0 : errno;
    recording->made_dir = error == 0;
    if (error == EEXIST && !tool_folder_is_empty(name)) {
        base_remark("%s already exists, and mpirr never overwrites; remove it or name another",
                    name);
        return false;
    }
    if ((error == 0 || error == EEXIST) && !(recording->dir = realpath(name, NULL)))
        error = errno;
    if (!recording->dir)
        base_remark("cannot create %s: %s", name, strerror(error));
    return recording->dir;
}

char *tool_recording_claim(const char *wanted, bool *made)
{
    Recording claim = {0};
    if (!make_folder(&claim, wanted)) {
        free(claim.name);
        return NULL;
    }
    free(claim.dir);
    *made = claim.made_dir;
    return claim.name;
}

long long tool_recording_fresh_seed(void)
{
    return (long long)(base_hash(tool_nanoseconds(), (uint64_t)getpid()) % 1000000);
}

/* Each run gets a folder of its own there, because tails are named by rank alone. */
static bool make_tail_folder(Recording *recording, const char *parent)
{
    char *path = base_format("%s/mpirr-%s", parent, recording->run);
    if (!base_make_private_folder(path) || !(recording->tail_dir = realpath(path, NULL)))
        base_remark("cannot create %s: %s", path, strerror(errno));
    free(path);
    return recording->tail_dir;
}

static bool write_start(Recording *recording, const RecordingSpec *spec)
{
    Meta meta = {0};
    format_meta_add(&meta, "run", recording->run);
    format_meta_add(&meta, "version", PACKAGE_VERSION);
    format_meta_add_number(&meta, "time", (long long)tool_nanoseconds());
    if (spec->is_task)
        format_meta_add(&meta, "arg", "srun");
    for (char *const *word = spec->job.command; *word; word++)
        format_meta_add(&meta, "arg", *word);
    char *directory = realpath(spec->job.directory ? spec->job.directory : ".", NULL);
    if (directory)
        format_meta_add(&meta, "cwd", directory);
    char *image =
        tool_apptainer_image(tool_apptainer_find(spec->job.command), directory ? directory : ".");
    struct stat about;
    if (image && stat(image, &about) == 0 && S_ISREG(about.st_mode)) {
        format_meta_add_number(&meta, "image_size", about.st_size);
        format_meta_add_number(&meta, "image_time", base_path_mtime(&about));
    }
    free(image);
    free(directory);
    format_meta_add_host(&meta);
    format_meta_add_environment(&meta);
    format_meta_add(&meta, "stdin", tool_input_kind(spec->job.input));
    bool written = format_meta_append(&recording->job_file, &meta);
    format_meta_free(&meta);
    return written;
}

static bool fail_to_write(const Recording *recording)
{
    base_remark("cannot write to %s: %s", recording->name, strerror(errno));
    return false;
}

static bool make_files(Recording *recording, const RecordingSpec *spec)
{
    char *path = base_format(JOB_FILE_FORMAT, recording->dir);
    recording->job_file.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool opened = recording->job_file.fd >= 0 || fail_to_write(recording);
    free(path);
    if (!opened)
        return false;
    flock(recording->job_file.fd, LOCK_EX);
    return (write_start(recording, spec) || fail_to_write(recording)) &&
           tool_input_open(&recording->input, spec->job.input, recording->name);
}

static bool start_job(Recording *recording, const RecordingSpec *spec)
{
    Words variables = {0};
    tool_words_add(&variables, base_variable_setting(VARIABLE_DIR, recording->dir));
    tool_words_add(&variables, base_variable_setting(VARIABLE_RUN, recording->run));
    tool_words_add(&variables, base_variable_setting(VARIABLE_SUPERVISED, "1"));
    tool_words_add(&variables, base_variable_setting(VARIABLE_BOARD, NULL));
    if (recording->tail_dir)
        tool_words_add(&variables, base_variable_setting(VARIABLE_TAIL_DIR, recording->tail_dir));
    if (spec->verify)
        tool_words_add(&variables, base_variable_setting(VARIABLE_VERIFY, "1"));
    if (spec->serial)
        tool_words_add(&variables, base_variable_setting(VARIABLE_SERIAL, "1"));
    if (spec->no_threads)
        tool_words_add(&variables, base_variable_setting(VARIABLE_THREADS, "0"));
    if (spec->no_clocks)
        tool_words_add(&variables, base_variable_setting(VARIABLE_CLOCKS, "0"));
    if (spec->no_files)
        tool_words_add(&variables, base_variable_setting(VARIABLE_FILES, "0"));
    if (spec->file_budget)
        tool_words_add(&variables, base_variable_setting(VARIABLE_FILE_BUDGET, spec->file_budget));
    if (spec->reductions)
        tool_words_add(&variables, base_variable_setting(VARIABLE_REDUCTIONS, "1"));
    if (spec->reduction_budget)
        tool_words_add(&variables,
                       base_variable_setting(VARIABLE_REDUCTION_BUDGET, spec->reduction_budget));
    const char *chaos = base_variable_names[VARIABLE_CHAOS];
    if (spec->chaos)
        tool_words_add(&variables, base_format("%s=%" PRIu64 "%s", chaos, spec->seed,
                                               spec->unbuffered ? ",unbuffered" : ""));
    else if (spec->unbuffered)
        tool_words_add(&variables, base_variable_setting(VARIABLE_CHAOS, "unbuffered"));
    tool_words_extend(&variables, spec->job.variables);
    recording->tree = spec->job.tree;
    JobSpec job = spec->job;
    job.preload = job.preload ? job.preload : "record";
    job.input = recording->input.for_job;
    bool started = tool_watch_start(&recording->watch, recording->dir, job, &variables);
    tool_words_free(&variables);
    return started;
}

/* Takes back what was made for a job that recorded nothing, so that the name can be used again. */
static void discard(const Recording *recording)
{
    static const char *const formats[] = {JOB_FILE_FORMAT, STDIN_FILE_FORMAT, FILES_FOLDER_FORMAT,
                                          "%s/warnings"};
    for (size_t i = 0; i < COUNT_OF(formats) && recording->job_file.fd >= 0; i++) {
        char *path = base_format(formats[i], recording->dir);
        tool_folder_remove(path);
        free(path);
    }
    if (recording->made_dir)
        rmdir(recording->name);
}

static void free_recording(Recording *recording)
{
    if (recording->job_file.fd >= 0)
        close(recording->job_file.fd);
    if (recording->tail_dir)
        format_jobs_remove_empty(recording->tail_dir);
    tool_words_free(&recording->command);
    free(recording->name);
    free(recording->dir);
    free(recording->tail_dir);
    free(recording->run);
    free(recording);
}

Recording *tool_recording_start(const RecordingSpec *spec)
{
    uint64_t id;
    if (getentropy(&id, sizeof id) != 0)
        base_fatal("cannot name the run: %s", strerror(errno));
    Recording *recording = base_alloc(1, sizeof *recording);
    *recording = (Recording){.run = base_format("%016" PRIx64, id),
                             .job_file = {.fd = -1, .file_id = (uint32_t)id},
                             .watch = {.hang_timeout = spec->hang_timeout,
                                       .hang_grace = spec->hang_grace,
                                       .unattended = spec->unattended,
                                       .is_task = spec->is_task,
                                       .job_file = &recording->job_file}};
    tool_words_extend(&recording->command, spec->job.command);
    tool_job_catch_signals();
    const char *tail_dir = spec->tail_dir ? spec->tail_dir : base_variable(VARIABLE_TAIL_DIR);
    if (make_folder(recording, spec->dir) &&
        (!tail_dir || !*tail_dir || make_tail_folder(recording, tail_dir)) &&
        make_files(recording, spec) && start_job(recording, spec))
        return recording;
    if (recording->input.kind)
        tool_input_close(&recording->input);
    discard(recording);
    free_recording(recording);
    return NULL;
}

bool tool_recording_poll(Recording *recording)
{
    return tool_watch_poll(&recording->watch);
}

/* A task knows only its own status, and the ranks' files tell the job's. */
static void write_end(Recording *recording, const Record *record, const Sealing *sealing,
                      int status)
{
    Meta meta = {0};
    tool_watch_describe_ending(&recording->watch, &meta);
    if (record->job_count > 1) {
        format_meta_add_number(&meta, "jobs", record->job_count);
        format_meta_add_number(&meta, "failed_job", sealing->failed_job);
    }
    if (!recording->watch.is_task || recording->watch.hung)
        format_meta_add_number(&meta, "status", status);
    format_meta_add_number(&meta, "end_time", (long long)tool_nanoseconds());
    Inventory files;
    char *folder = base_format(FILES_FOLDER_FORMAT, recording->dir);
    format_inventory_read(&files, folder);
    format_meta_add_number(&meta, "journal_bytes", (long long)files.journal_bytes);
    format_inventory_free(&files);
    free(folder);
    format_meta_add_number(&meta, "stdin_size", recording->input.sum.size);
    format_meta_add_number(&meta, "stdin_crc", recording->input.sum.crc);
    if (recording->input.error)
        format_meta_add_number(&meta, "stdin_errno", recording->input.error);
    if (!format_meta_append(&recording->job_file, &meta)) {
        base_remark("cannot note in %s how the job ended: %s", recording->name, strerror(errno));
        if (ftruncate(recording->job_file.fd, recording->job_file.offset) != 0)
            base_remark("its file 'job' is left cut short");
    }
    format_meta_free(&meta);
    flock(recording->job_file.fd, LOCK_UN);
}

static void complete(Recording *recording, const Record *record, RecordingResult *result)
{
    Sealing sealing = tool_seal_ranks(record);
    /* A launcher or a script may exit with 0 after it was told to end the job. */
    int stopped = recording->watch.stopped_job ? recording->watch.stopped_job : record->job_number;
    if (result->status == 0 && result->interrupted && sealing.unfinished_job >= stopped)
        result->status = SHELL_SIGNAL_BASE + result->interrupted;
    result->job_count = record->job_count;
    /* What a command leaves when it is cut short depends on the moment. */
    if (!recording->watch.hung && !recording->watch.supervisor.stop_time &&
        !recording->watch.supervisor.job.signal)
        tool_other_files_keep(recording->dir, recording->tree);
    write_end(recording, record, &sealing, result->status);
    if (format_record_has_nested_job(recording->dir))
        base_remark("warning: a rank started another MPI job, which is not recorded, so a replay "
                    "may differ");
    if (sealing.incomplete)
        tool_seal_report_incomplete(record);
    result->incomplete = sealing.incomplete || recording->input.error;
    result->dir = base_format("%s", recording->name);
}

/* The folder may have been renamed meanwhile, and the open job file has gone with it. */
static void follow_folder(Recording *recording)
{
    char *link = base_format("/proc/self/fd/%d", recording->job_file.fd);
    char *now = realpath(link, NULL);
    free(link);
    if (now)
        *strrchr(now, '/') = '\0';
    if (now && *now && strcmp(now, recording->dir) != 0) {
        base_remark("%s has been moved to %s", recording->name, now);
        free(recording->name);
        free(recording->dir);
        recording->name = base_format("%s", now);
        recording->dir = base_format("%s", now);
        recording->watch.tails.record = recording->dir;
    }
    free(now);
}

/* A job that cleans its folder takes the record with it. */
static bool has_its_job_file(const Recording *recording)
{
    char *path = base_format(JOB_FILE_FORMAT, recording->dir);
    struct stat named;
    struct stat held;
    bool has_it = stat(path, &named) == 0 && fstat(recording->job_file.fd, &held) == 0 &&
                  named.st_ino == held.st_ino && held.st_size >= (off_t)recording->job_file.offset;
    free(path);
    return has_it;
}

/* Opens the last job that has recorded anything, or fails as the first does. */
static Damage open_result(const Recording *recording, Record *record, char **problem)
{
    Damage damage = format_damage_of(format_record_try_open(record, recording->name, problem));
    if (tool_early_adopt(recording->dir, damage == DAMAGE_MISSING && record->job_number <= 1)) {
        free(*problem);
        format_record_close(record);
        damage = format_damage_of(format_record_try_open(record, recording->name, problem));
    }
    while (damage != DAMAGE_NONE && record->job_number > 1) {
        Record later = *record;
        free(*problem);
        damage = format_damage_of(
            format_record_try_open_job(record, &later, later.job_number - 1, problem));
        format_record_close(&later);
    }
    return damage;
}

RecordingResult tool_recording_finish(Recording *recording)
{
    bool is_given_up = recording->watch.unattended &&
                       (!recording->watch.supervisor.job.ended || tool_job_interruption());
    tool_watch_stop(&recording->watch);
    follow_folder(recording);
    tool_input_close(&recording->input);
    RecordingResult result = {
        .status = recording->watch.hung ? EXIT_HANG : recording->watch.supervisor.job.status,
        .hung = recording->watch.hung,
        .was_slow = recording->watch.was_slow,
        .interrupted = recording->watch.supervisor.job.interrupted};
    Record record;
    char *problem;
    Damage damage = open_result(recording, &record, &problem);
    bool is_lost = !has_its_job_file(recording);
    if (is_lost) {
        base_remark("the record is lost: %s, or part of it, was removed or overwritten while the "
                    "job ran\n  Record again, with -o and a folder that the job leaves alone.",
                    recording->name);
        result.status = EXIT_MPIRR;
    } else if (damage == DAMAGE_NONE) {
        complete(recording, &record, &result);
    } else if (is_given_up) {
        result.status = EXIT_MPIRR;
    } else if (recording->watch.supervisor.stop_time) {
        base_remark("nothing was recorded: the job was ended before any rank had initialised MPI");
        result.status = result.interrupted ? SHELL_SIGNAL_BASE + result.interrupted : EXIT_MPIRR;
    } else {
        char *why = damage == DAMAGE_MISSING
                        ? tool_diagnose_silence(recording->command.items, result.status)
                        : base_format("  %s", problem);
        base_remark("nothing was recorded\n%s", why);
        result.status = EXIT_MPIRR;
        free(why);
    }
    tool_watch_close(&recording->watch);
    if (damage == DAMAGE_MISSING && !is_lost)
        discard(recording);
    free(problem);
    format_record_close(&record);
    free_recording(recording);
    return result;
}

RecordingResult tool_recording_run(const RecordingSpec *spec)
{
    Recording *recording = tool_recording_start(spec);
    if (!recording)
        return (RecordingResult){.status = EXIT_MPIRR};
    while (!tool_recording_poll(recording))
        continue;
    return tool_recording_finish(recording);
}
