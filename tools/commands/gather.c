/* mpirr gather. Many hosts may run it at once, so a rank is sealed only on its own host, and a file
 * appears in the output whole or not at all. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/path.h"
#include "libformat/jobs.h"
#include "libformat/journal.h"
#include "tools/util/cli.h"
#include "libformat/record.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"
#include "tools/util/draft.h"

enum { CHUNK = 1 << 30 };

static const char *output;
static bool quiet;

static const Option options[] = {
    {"output", 'o', "DIR", "also copy this host's piece of the record into DIR", .text = &output},
    {"quiet", 'q', .help = "say nothing unless there is a problem", .flag = &quiet},
    {0},
};

typedef struct {
    Record record;
    const Record *job; /* the one that is being gathered */
    bool copies;
    int size, found, sealed, failures;
} Gathering;

static bool fill(int to, int from)
{
    ssize_t sent;
    while ((sent = sendfile(to, from, NULL, CHUNK)) > 0)
        continue;
    return sent == 0;
}

static bool copy_into(const Draft *draft, int from, const char *name, DraftMode mode)
{
    int to = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool filled = to >= 0 && fill(to, from);
    if ((to >= 0 && close(to) != 0) || !filled)
        return tool_draft_fail(draft);
    char *target = base_format("%s/%s", output, name);
    bool placed = tool_draft_commit(draft, draft->path, target, mode);
    free(target);
    return placed;
}

/* Copies a file into the output, if there is such a file. */
static void copy(Gathering *gathering, const char *path, const char *name, bool replace)
{
    char *failure = base_format("cannot copy %s to %s", path, output);
    int from = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool done = from < 0 && errno == ENOENT;
    Draft draft;
    if (from < 0 && !done) {
        base_remark("%s: %s", failure, strerror(errno));
    } else if (from >= 0 && tool_draft_open(&draft, failure, "%s/.gather-", output)) {
        done = copy_into(&draft, from, name, replace ? DRAFT_REPLACE : DRAFT_YIELD);
        tool_draft_close(&draft);
    }
    gathering->failures += !done;
    if (from >= 0)
        close(from);
    free(failure);
}

static void copy_to_job(Gathering *gathering, const char *path, bool replace)
{
    char *folder = format_jobs_folder(".", gathering->job->job_number);
    char *name = base_format("%s/%s", folder, basename(path));
    copy(gathering, path, name, replace);
    free(name);
    free(folder);
}

/* A whole file in the output stays: it is this one, or this one sealed. A damaged file replaces
 * nothing, since its own host may be copying it whole at this moment. */
static void copy_rank(Gathering *gathering, const RankFile *file, bool with_tail)
{
    RankFile there;
    char *folder = format_jobs_folder(output, gathering->job->job_number);
    mkdir(folder, 0700);
    format_rank_open(&there, folder, file->rank);
    free(folder);
    if (there.damage != DAMAGE_MISSING && there.good.file_id != file->good.file_id) {
        base_remark("%s is not a copy of %s, and mpirr never overwrites", there.path, file->path);
        gathering->failures++;
    } else if (there.damage != DAMAGE_NONE || there.tail) {
        char *mark = base_format(END_FILE_FORMAT, gathering->job->ranks_dir, file->rank);
        if (with_tail) {
            copy_to_job(gathering, mark, true);
            char *threads = base_format(THREAD_FILE_FORMAT, file->tail_path);
            copy_to_job(gathering, threads, true);
            free(threads);
            copy_to_job(gathering, file->tail_path, true);
        }
        copy_to_job(gathering, file->path, file->damage == DAMAGE_NONE);
        free(mark);
    }
    format_rank_close(&there);
}

/* False if the tail is still there. */
static bool seal(Gathering *gathering, const RankFile *file)
{
    if (!format_rank_seal(file)) {
        base_remark("cannot seal %s: %s; keep %s with it", file->path, strerror(errno),
                    file->tail_path);
        gathering->failures++;
        return false;
    }
    gathering->sealed++;
    return true;
}

static void gather_rank(Gathering *gathering, int rank)
{
    RankFile file;
    bool opened = format_record_open_rank(gathering->job, rank, &file);
    bool local = base_host_is_local(format_meta_get(&file.meta, "host", NULL));
    /* In a shared folder, what is wrong with another host's rank is for that host to mend. */
    if (file.damage != DAMAGE_NONE && file.damage != DAMAGE_MISSING && (local || !opened)) {
        base_remark("%s", file.problem);
        gathering->failures++;
    }
    if (opened && format_record_rank_is_alive(&file)) {
        base_remark("rank %d is still running; gather it once it has ended", rank);
        gathering->failures++;
    } else if (opened) {
        bool has_tail =
            file.tail && !(local && file.damage == DAMAGE_NONE && seal(gathering, &file));
        int failures = gathering->failures;
        if (gathering->copies)
            copy_rank(gathering, &file, has_tail);
        gathering->found += gathering->copies ? gathering->failures == failures : local;
    }
    format_rank_close(&file);
}

/* False, after a remark, unless the output holds nothing of another run. */
static bool prepare_output(const Record *record)
{
    if (!base_make_private_folder(output) && errno != EEXIST) {
        base_remark("cannot create %s: %s", output, strerror(errno));
        return false;
    }
    Record there;
    char *problem;
    format_record_try_open(&there, output, &problem);
    const char *run = format_record_get(&there, "run", NULL);
    bool fits = run ? strcmp(run, format_record_get(record, "run", "")) == 0 : !there.job_problem;
    if (!fits)
        base_remark("%s holds another record, and mpirr never overwrites; name another", output);
    free(problem);
    format_record_close(&there);
    return fits;
}

static void copy_job(Gathering *gathering)
{
    static const char *const formats[] = {JOB_FILE_FORMAT, STDIN_FILE_FORMAT};
    for (size_t i = 0; i < COUNT_OF(formats) && gathering->record.job.size; i++) {
        char *path = base_format(formats[i], gathering->record.name);
        copy(gathering, path, basename(path), !gathering->record.job_problem);
        free(path);
    }
}

/* A copy has the same bytes on any host, and a journal is one host's. */
static void copy_files(Gathering *gathering)
{
    char *from = base_format(FILES_FOLDER_FORMAT, gathering->record.name);
    char *to = base_format(FILES_FOLDER_FORMAT, output);
    DIR *folder = opendir(from);
    if (folder)
        mkdir(to, 0700);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool is_journal = strncmp(entry->d_name, JOURNAL_PREFIX, strlen(JOURNAL_PREFIX)) == 0;
        char *path = base_format("%s/%s", from, entry->d_name);
        char *name = base_format("%s/%s", basename(to), entry->d_name);
        if (is_journal || !strchr(entry->d_name, '.'))
            copy(gathering, path, name, is_journal);
        free(name);
        free(path);
    }
    if (folder)
        closedir(folder);
    free(to);
    free(from);
}

static void gather_job(Gathering *gathering, const Record *job)
{
    gathering->job = job;
    gathering->size += job->size;
    for (int rank = 0; rank < job->size; rank++) {
        tool_progress("gathering", (uint64_t)rank, (uint64_t)job->size);
        gather_rank(gathering, rank);
    }
    tool_progress_end();
    const char *tail_dir = format_meta_get(&job->meta, "tail_dir", NULL);
    if (tail_dir && gathering->found && !gathering->failures)
        rmdir(tail_dir);
    gathering->job = NULL;
}

static void gather(Gathering *gathering)
{
    const Record *record = &gathering->record;
    if (gathering->copies) {
        copy_job(gathering);
        copy_files(gathering);
    }
    /* The first job's folder of tails holds those of the others. */
    for (int number = record->job_count; number > 0; number--) {
        Record job;
        if (format_record_open_job(&job, record, number)) {
            gather_job(gathering, &job);
            format_record_close(&job);
        } else {
            gathering->failures++;
        }
    }
    if (!quiet)
        base_remark("gathered %d of %d rank%s into %s, and sealed %d", gathering->found,
                    gathering->size, tool_plural((uint64_t)gathering->size),
                    output ? output : record->name, gathering->sealed);
}

static int run(const Arguments *arguments)
{
    Gathering gathering = {0};
    Record *record = &gathering.record;
    if (!format_record_open_whole(record, arguments->operands[0]))
        return EXIT_MPIRR;
    gathering.copies = output && !base_path_is_same(output, record->name);
    bool ready = !record->running && (!gathering.copies || prepare_output(record));
    if (record->running)
        base_remark("%s is still being recorded", record->name);
    if (ready)
        gather(&gathering);
    format_record_close(record);
    return ready && !gathering.failures ? 0 : EXIT_MPIRR;
}

TOOL_COMMAND(.name = "gather", .summary = "collect the piece of a record that is on this host",
             .usage = "[DIR] [OPTIONS]",
             .description =
                 "Run it once on each host after a job that used --tail-dir or a node-local\n"
                 "folder. It seals the tails of this host's ranks into their files in DIR, and\n"
                 "with --output copies those files. DIR defaults to the latest record.\n",
             .options = options, .max_operands = 1, .refuses_packs = true, .run = run)
