#include "libformat/jobs.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "libformat/tail.h"

char *format_jobs_folder(const char *dir, int number)
{
    return number > 1 ? base_format(JOB_NAME_FORMAT, dir, number) : base_format("%s", dir);
}

int format_jobs_number_of(const char *path)
{
    if (strncmp(path, JOB_FOLDER_PREFIX, strlen(JOB_FOLDER_PREFIX)) != 0)
        return 0;
    int number = 0;
    const char *at = path + strlen(JOB_FOLDER_PREFIX);
    for (; *at >= '0' && *at <= '9' && number < JOB_LIMIT; at++)
        number = 10 * number + (*at - '0');
    return (!*at || *at == '/') && number < JOB_LIMIT ? number : 0;
}

int format_jobs_count(const char *dir)
{
    DIR *folder = opendir(dir);
    if (!folder)
        return 1;
    int highest = 1 + JOBS_MOST_ABSENT;
    for (const struct dirent *entry; (entry = readdir(folder));)
        highest += format_jobs_number_of(entry->d_name) > 1;
    rewinddir(folder);
    int count = 1;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int number = format_jobs_number_of(entry->d_name);
        count = number <= highest ? MAX(count, number) : count;
    }
    closedir(folder);
    return count;
}

void format_jobs_remove_empty(const char *dir)
{
    for (int number = format_jobs_count(dir); number > 0; number--) {
        char *folder = format_jobs_folder(dir, number);
        rmdir(folder);
        free(folder);
    }
}

/* Unlike a listing, this costs a rank no more in a job of many ranks. */
static int find_latest(const char *dir)
{
    for (int number = 1;; number++) {
        char *next = format_jobs_folder(dir, number + 1);
        bool exists = access(next, F_OK) == 0;
        free(next);
        if (!exists)
            return number;
    }
}

typedef struct {
    long long size; /* 0 if the rank has no file */
    pid_t pid;      /* 0 on another host, or in another namespace */
} RankStart;

static RankStart read_start(const char *dir, int number, int rank)
{
    char *folder = format_jobs_folder(dir, number);
    char *path = base_format(RANK_FILE_FORMAT, folder, rank);
    Meta meta = {0};
    format_meta_read_first(path, &meta);
    RankStart start = {.size = format_meta_number(&meta, "size", 0)};
    Identity identity = format_meta_identity(&meta);
    start.pid = base_identity_is_near(&identity) ? (pid_t)identity.pid : 0;
    format_meta_free(&meta);
    free(path);
    free(folder);
    return start;
}

static bool is_running(const char *dir, int number, int rank)
{
    pid_t pid = read_start(dir, number, rank).pid;
    char *folder = format_jobs_folder("", number);
    char *tail = base_format(TAIL_FILE_FORMAT, folder, rank);
    bool running = pid && base_process_maps(pid, tail);
    free(tail);
    free(folder);
    return running;
}

int format_jobs_choose(const char *dir, int rank, int size, bool *overlaps)
{
    int number = find_latest(dir);
    long long its_size = read_start(dir, number, 0).size;
    number += read_start(dir, number, rank).size || (its_size && its_size != size);
    *overlaps = number > 1 && is_running(dir, number - 1, rank);
    return number;
}

static bool is_about_ending(const char *key)
{
    static const char *const keys[] = {"ending",    "status",  "signal",      "end_time",
                                       "stop_time", "idle_ms", "first_dead*", NULL};
    return base_matches_any(key, keys);
}

void format_jobs_narrow(Meta *job, int number)
{
    Meta own = {0};
    char *prefix = base_format("%d.", number);
    for (const char *key = job->text; job->size && key < job->text + job->size;) {
        const char *value = key + strlen(key) + 1;
        if (value >= job->text + job->size)
            break;
        if (strncmp(key, prefix, strlen(prefix)) == 0)
            format_meta_add(&own, key + strlen(prefix), value);
        else if (!is_about_ending(key))
            format_meta_add(&own, key, value);
        key = value + strlen(value) + 1;
    }
    if (own.size)
        format_meta_add(&own, "ending", "exit");
    free(prefix);
    format_meta_free(job);
    *job = own;
}

void format_jobs_add_key(Meta *job, int number, const char *key, long long value)
{
    char *name = base_format("%d.%s", number, key);
    format_meta_add_number(job, name, value);
    free(name);
}
