#include "libformat/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libformat/input.h"
#include "libformat/jobs.h"

/* The run that a record is of is the one that most of its first few files name. */
enum { CANDIDATES = 3 };

static bool read_meta_block(BlockFile *file, Meta *meta)
{
    BlockHeader header;
    if (!format_block_next(file, &header))
        return false;
    return header.type == BLOCK_META ? format_meta_read(file, &header, meta)
                                     : format_damage_to_errno(DAMAGE_CORRUPT);
}

static bool read_meta_file(const char *path, Meta *meta, bool whole)
{
    struct stat about;
    BlockFile file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.fd < 0)
        return format_damage_to_errno(errno == ENOENT || errno == ENOTDIR ? DAMAGE_MISSING
                                                                          : DAMAGE_UNREADABLE);
    bool read = fstat(file.fd, &about) == 0;
    while (read && (file.position == 0 || (whole && file.offset < about.st_size)))
        read = read_meta_block(&file, meta);
    int error = errno;
    close(file.fd);
    errno = error;
    return read;
}

bool format_record_read_first_meta(const char *path, Meta *meta)
{
    return read_meta_file(path, meta, false);
}

/* When the record in `dir` was begun, or -1 if there is none. */
static long long record_time(const char *dir)
{
    char *paths[] = {base_format(JOB_FILE_FORMAT, dir), base_format(RANK_FILE_FORMAT, dir, 0)};
    long long time = -1;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Meta meta = {0};
        struct stat about;
        if (time < 0 && stat(paths[i], &about) == 0 && S_ISREG(about.st_mode) &&
            format_damage_of(read_meta_file(paths[i], &meta, false)) != DAMAGE_NOT_RECORD)
            time = format_meta_number(&meta, "time", about.st_mtime * BILLION);
        format_meta_free(&meta);
        free(paths[i]);
    }
    return time;
}

static char *find_latest(void)
{
    char *latest = NULL;
    long long latest_time = -1;
    DIR *here = opendir(".");
    for (const struct dirent *entry; here && (entry = readdir(here));) {
        bool hidden = entry->d_name[0] == '.' && entry->d_name[1];
        long long time = hidden ? -1 : record_time(entry->d_name);
        if (time > latest_time) {
            free(latest);
            latest = base_format("%s", entry->d_name);
            latest_time = time;
        }
    }
    if (here)
        closedir(here);
    return latest;
}

static char *describe_job_damage(const char *path, Damage damage)
{
    switch (damage) {
    case DAMAGE_NONE:
        break;
    case DAMAGE_MISSING:
        return base_format("%s is missing, and with it the command, its input and how it ended",
                           path);
    case DAMAGE_UNREADABLE:
        return base_format("cannot read %s: %s", path, strerror(errno));
    case DAMAGE_NEWER:
        return base_format("%s has a newer format version than this mpirr reads; upgrade mpirr",
                           path);
    case DAMAGE_CUT:
        return base_format("%s is cut short", path);
    case DAMAGE_NOT_RECORD:
        return base_format("%s is not an mpirr job file", path);
    case DAMAGE_CORRUPT:
        return base_format("%s is corrupt: a block fails its check", path);
    case DAMAGE_MIXED:
        return base_format("%s is mixed up: it belongs to another run", path);
    }
    return NULL;
}

/* `mpirr record` holds a lock on the file for as long as the job runs. */
static void read_job(Record *record, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        record->running = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        close(fd);
    }
    Damage damage = format_damage_of(read_meta_file(path, &record->job, true));
    if (damage != DAMAGE_MISSING && !(damage == DAMAGE_CUT && record->running)) {
        record->job_damage = damage;
        record->job_problem = describe_job_damage(path, damage);
    }
    if (format_meta_get(&record->job, "ending", NULL))
        record->running = false;
}

int format_record_rank_of(const char *name)
{
    if (strncmp(name, "rank-", strlen("rank-")) != 0)
        return -1;
    const char *digits = name + strlen("rank-");
    char *end;
    long rank = strtol(digits, &end, 10);
    bool plain = (*digits > '0' && *digits <= '9') || (*digits == '0' && end == digits + 1);
    return plain && rank < RANK_LIMIT && strcmp(end, ".mpirr") == 0 ? (int)rank : -1;
}

static int is_rank_file(const struct dirent *entry)
{
    return format_record_rank_of(entry->d_name) >= 0;
}

static bool same_value(const Meta *a, const Meta *b, const char *key)
{
    return strcmp(format_meta_get(a, key, ""), format_meta_get(b, key, "")) == 0;
}

static bool same_run(const Meta *a, const Meta *b)
{
    return same_value(a, b, "run") && same_value(a, b, "size") && same_value(a, b, "job");
}

/* Sets the record's meta and size. Otherwise fails with the damage of the first file. */
static bool choose_run(Record *record, struct dirent **files, int count, char **problem)
{
    RankFile candidates[CANDIDATES];
    int found = 0;
    int chosen = -1;
    Damage damage = DAMAGE_NONE;
    for (int i = 0; i < count && found < CANDIDATES && chosen < 0; i++) {
        RankFile *file = &candidates[found];
        if (!format_rank_open(file, record->ranks_dir, format_record_rank_of(files[i]->d_name))) {
            if (damage == DAMAGE_NONE) {
                damage = file->damage;
                *problem = base_format("%s", file->problem);
            }
            format_rank_close(file);
            continue;
        }
        if (record->job.size && same_value(&file->meta, &record->job, "run"))
            chosen = found;
        for (int earlier = 0; earlier < found && !record->job.size; earlier++)
            if (same_run(&candidates[earlier].meta, &file->meta))
                chosen = earlier;
        found++;
    }
    if (found > 0) {
        RankFile *file = &candidates[chosen < 0 ? 0 : chosen];
        record->running |= format_record_rank_is_alive(file);
        record->size = file->size;
        record->meta = file->meta;
        file->meta = (Meta){0};
        free(*problem);
        *problem = NULL;
        damage = DAMAGE_NONE;
    }
    while (found > 0)
        format_rank_close(&candidates[--found]);
    return format_damage_to_errno(damage);
}

/* The job that the command's ending is about. */
static int find_ending_job(const Record *record)
{
    long long stopped = format_meta_number(&record->job, "stopped_job", 0);
    return stopped > 0 && stopped <= record->job_count ? (int)stopped : record->job_count;
}

/* A `job_number` of 0 asks for the default. */
static void choose_job(Record *record)
{
    long long noted = format_meta_number(&record->job, "jobs", 1);
    long long failed = format_meta_number(&record->job, "failed_job", 0);
    int found = format_jobs_count(record->name);
    record->job_count = (int)MIN(MAX(noted, found), found + JOBS_MOST_ABSENT);
    if (!record->job_number)
        record->job_number =
            failed > 0 && failed <= record->job_count ? (int)failed : record->job_count;
    record->ranks_dir = format_jobs_folder(record->name, record->job_number);
    if (record->job_number != find_ending_job(record))
        format_jobs_narrow(&record->job, record->job_number);
}

static bool fail_to_list(Record *record, char **problem)
{
    if (record->job_number > record->job_count) {
        *problem = base_format("%s has no job %d; its jobs are 1 to %d", record->name,
                               record->job_number, record->job_count);
    } else if (record->job_number > 1 && errno == ENOENT) {
        *problem = base_format("%s is missing", record->ranks_dir);
        record->dir = realpath(record->name, NULL);
        return format_damage_to_errno(DAMAGE_MISSING);
    } else if (errno == ENOTDIR) {
        *problem = base_format("%s is not a record, which is a folder", record->name);
    } else {
        *problem = base_format("cannot open the record %s: %s", record->ranks_dir, strerror(errno));
    }
    return format_damage_to_errno(DAMAGE_UNREADABLE);
}

/* The bare preload writes no job file. Ranks of format 1 do not say whether the command ran them,
 * but only the command keeps an input. */
static bool lacks_job_file(const Record *record)
{
    char *input = base_format(STDIN_FILE_FORMAT, record->name);
    bool is_due = format_meta_number(&record->meta, "supervised", 0) || access(input, F_OK) == 0;
    free(input);
    return is_due && !record->job.size && !record->job_problem && !record->running;
}

static bool read_folder(Record *record, char **problem)
{
    char *job_path = base_format(JOB_FILE_FORMAT, record->name);
    read_job(record, job_path);
    choose_job(record);
    struct dirent **files;
    int count = scandir(record->ranks_dir, &files, is_rank_file, versionsort);
    if (count < 0) {
        free(job_path);
        return fail_to_list(record, problem);
    }
    Damage damage = format_damage_of(choose_run(record, files, count, problem));
    if (record->size - count > MOST_ABSENT_RANKS) {
        damage = DAMAGE_MISSING;
        *problem = base_format("%s has the files of only %d of its %d ranks", record->ranks_dir,
                               count, record->size);
        record->size = 0;
    }
    if (count > 0 || record->job.size)
        record->dir = realpath(record->name, NULL);
    if (count == 0) {
        damage = record->job.size ? DAMAGE_MISSING : DAMAGE_NOT_RECORD;
        *problem = base_format(record->running    ? "no rank of %s has initialised MPI yet"
                               : record->job.size ? "every rank's file is missing from %s"
                                                  : "%s is not a record: it has no rank-N.mpirr",
                               record->ranks_dir);
    }
    if (damage == DAMAGE_NONE && lacks_job_file(record)) {
        record->job_damage = DAMAGE_MISSING;
        record->job_problem = describe_job_damage(job_path, DAMAGE_MISSING);
    }
    if (damage == DAMAGE_NONE && record->job.size &&
        !same_value(&record->job, &record->meta, "run")) {
        format_meta_free(&record->job);
        free(record->job_problem);
        record->job_damage = DAMAGE_MIXED;
        record->job_problem = describe_job_damage(job_path, DAMAGE_MIXED);
    }
    while (count-- > 0) {
        int rank = format_record_rank_of(files[count]->d_name);
        if (rank >= record->size)
            record->stray = rank;
        free(files[count]);
    }
    free((void *)files);
    free(job_path);
    return format_damage_to_errno(damage);
}

/* Takes a last part "job-N" off the name, unless a user has called a whole record so. */
static void take_job_from_name(Record *record)
{
    char *last = basename(record->name);
    int number = format_jobs_number_of(last);
    if (!number)
        return;
    char *path = base_format(RANK_FILE_FORMAT, record->name, 0);
    char *parent = last > record->name + 1
                       ? base_format("%.*s", (int)(last - record->name) - 1, record->name)
                       : base_format(last == record->name ? "." : "/");
    Meta first = {0};
    read_meta_file(path, &first, false);
    bool is_whole = record_time(record->name) >= 0 && !format_meta_get(&first, "job", NULL);
    if (!is_whole && record_time(parent) >= 0) {
        free(record->name);
        record->name = base_format("%s", parent);
        record->job_number = number;
        record->job_is_named = true;
    }
    format_meta_free(&first);
    free(parent);
    free(path);
}

bool format_record_try_open(Record *record, const char *name, char **problem)
{
    *record = (Record){.name = name ? base_format("%s", name) : find_latest()};
    *problem = NULL;
    if (!record->name) {
        *problem = base_format("there is no record in this folder; name one, or make one with "
                               "'mpirr record -- mpiexec -n 4 ./app'");
        return format_damage_to_errno(DAMAGE_MISSING);
    }
    for (size_t end = strlen(record->name); end > 1 && record->name[end - 1] == '/'; end--)
        record->name[end - 1] = '\0';
    take_job_from_name(record);
    return read_folder(record, problem);
}

static bool give_up(Record *record, char *problem)
{
    base_remark("%s", problem);
    free(problem);
    format_record_close(record);
    return false;
}

bool format_record_open(Record *record, const char *name)
{
    char *problem;
    if (!format_record_try_open(record, name, &problem))
        return give_up(record, problem);
    if (record->job_count > 1 && !record->job_is_named)
        base_remark("%s holds %d MPI jobs; taking " JOB_NAME_FORMAT, record->name,
                    record->job_count, record->name, record->job_number);
    return true;
}

bool format_record_try_open_job(Record *job, const Record *record, int number, char **problem)
{
    *job = (Record){.name = base_format("%s", record->name), .job_number = number};
    *problem = NULL;
    return read_folder(job, problem);
}

bool format_record_open_job(Record *job, const Record *record, int number)
{
    char *problem;
    return format_record_try_open_job(job, record, number, &problem) || give_up(job, problem);
}

bool format_record_open_whole(Record *record, const char *name)
{
    char *problem;
    if (!format_record_try_open(record, name, &problem))
        return give_up(record, problem);
    int ending = find_ending_job(record);
    int last = record->job_number <= ending ? ending : record->job_count;
    if (record->job_is_named || record->job_number == last)
        return true;
    Record failed = *record;
    bool opened = format_record_open_job(record, &failed, last);
    format_record_close(&failed);
    return opened;
}

void format_record_close(Record *record)
{
    free(record->name);
    free(record->dir);
    free(record->ranks_dir);
    free(record->job_problem);
    format_meta_free(&record->job);
    format_meta_free(&record->meta);
    *record = (Record){0};
}

bool format_record_open_rank(const Record *record, int rank, RankFile *file)
{
    char *copies = record->has_copied_tails ? base_format(LIVE_FOLDER_FORMAT, record->name) : NULL;
    bool opened = format_rank_open_with_copy(file, record->ranks_dir, rank, copies);
    free(copies);
    if (!opened)
        return false;
    bool overlaps = format_meta_number(&file->meta, "overlaps", 0);
    if (!overlaps && same_run(&file->meta, &record->meta))
        return true;
    free(file->problem);
    file->damage = DAMAGE_MIXED;
    file->problem =
        base_format("%s is mixed up: %s%s", file->path,
                    overlaps ? "it began while another MPI job was running; give each "
                               "of such jobs an 'mpirr record' of its own"
                             : "it belongs to another run",
                    overlaps && file->size == 1
                        ? ". If these were meant to be one job, its launcher does not suit its "
                          "MPI, or a container has dropped the launcher's variables."
                        : "");
    return format_damage_to_errno(file->damage);
}

bool format_record_rank_is_alive(const RankFile *file)
{
    Identity identity = format_meta_identity(&file->meta);
    return file->tail && base_identity_find(&identity);
}

bool format_record_check_input(const Record *record, char **problem)
{
    *problem = NULL;
    if (strcmp(format_meta_get(&record->job, "stdin", ""), "kept") != 0)
        return true;
    char *path = base_format(STDIN_FILE_FORMAT, record->name);
    InputSum sum = {0};
    long long size = format_meta_number(&record->job, "stdin_size", -1);
    int error = (int)format_meta_number(&record->job, "stdin_errno", 0);
    Damage damage = DAMAGE_NONE;
    if (!format_input_sum_add_file(&sum, path)) {
        damage = format_damage_of(false);
        *problem = base_format("cannot read %s: %s", path, strerror(errno));
    } else if (error || sum.size < size) {
        damage = DAMAGE_CUT;
        *problem =
            base_format("%s is cut short at byte %lld%s%s", path, sum.size,
                        error ? ", where writing it failed: " : "", error ? strerror(error) : "");
    } else if (size >= 0 &&
               (sum.size > size || sum.crc != format_meta_number(&record->job, "stdin_crc", 0))) {
        damage = DAMAGE_CORRUPT;
        *problem = base_format("%s is corrupt: it is not the input that the job was given", path);
    }
    free(path);
    return format_damage_to_errno(damage);
}

const Meta *format_record_command_meta(const Record *record)
{
    return record->job.size ? &record->job : &record->meta;
}

const char *format_record_get(const Record *record, const char *key, const char *fallback)
{
    return format_meta_get(&record->job, key, format_meta_get(&record->meta, key, fallback));
}

bool format_record_has_rank(const Record *record, long long rank)
{
    if (rank < 0 || rank >= record->size)
        base_remark("%s has no rank %lld; its ranks are 0 to %d", record->name, rank,
                    record->size - 1);
    return rank >= 0 && rank < record->size;
}

bool format_record_has_nested_job(const char *dir)
{
    char *path = base_format(NESTED_FILE_FORMAT, dir);
    bool has = access(path, F_OK) == 0;
    free(path);
    return has;
}
