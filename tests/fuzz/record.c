/* A whole record, with its job file and several MPI jobs, as far as its summary and its pack. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/environment.h"
#include "libformat/jobs.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample.h"
#include "tools/outcome/files.h"
#include "tools/outcome/fit.h"
#include "tools/outcome/jobs.h"
#include "tools/pack/pack.h"

enum { RANKS = 2 };

static void add_odd_keys(Meta *meta)
{
    static const char *const keys[] = {"size",          "rank",
                                       "job",           "jobs",
                                       "failed_job",    "stopped_job",
                                       "first_dead",    "status",
                                       "signal",        "time",
                                       "end_time",      "stop_time",
                                       "idle_ms",       "first_dead_time",
                                       "1.first_dead",  "1.idle_ms",
                                       "journal_bytes", "stdin_size",
                                       "stdin_errno",   "threaded",
                                       "serialized",    "before_init",
                                       "supervised",    "node_size",
                                       "pid",           "process"};
    static const char *const endings[] = {"exit", "signal", "interrupted", "hang", ""};
    for (uint64_t count = fuzz_below(4); count > 0; count--) {
        const char *key = FUZZ_PICK(keys);
        long long number = (long long)fuzz_number();
        /* So many ranks are valid, and take more than a round may. */
        if (strcmp(key, "size") != 0 || number < 1000 || number > MOST_ABSENT_RANKS + RANKS)
            format_meta_add_number(meta, key, number);
    }
    if (fuzz_below(4))
        format_meta_add(meta, "ending", FUZZ_PICK(endings));
    char variable[] = "PATH=https://name:word@place/sk-";
    fuzz_garble(variable, sizeof variable - 1);
    format_environment_name_is_secret(variable);
    format_environment_value_is_secret(variable);
    format_meta_add(meta, fuzz_below(2) ? "env" : "search_env", variable);
    format_meta_add(meta, "run", "fuzz");
}

static void write_job_file(void)
{
    Meta meta = {0};
    add_odd_keys(&meta);
    if (fuzz_below(10) == 0)
        fuzz_garble(meta.text, meta.size);
    BlockFile file = {.fd = open("record/job", O_WRONLY | O_CREAT, 0600)};
    format_meta_append(&file, &meta);
    close(file.fd);
    format_meta_free(&meta);
}

/* False if it is too long to read. */
static bool write_rank(const char *folder, int job, int rank)
{
    Meta meta = {0};
    add_odd_keys(&meta);
    format_meta_add_number(&meta, "rank", rank);
    format_meta_add_number(&meta, "size", RANKS);
    if (job > 1)
        format_meta_add_number(&meta, "job", job);
    Writer *writer = base_alloc(1, sizeof *writer);
    if (!format_writer_open(writer, folder, folder, rank, &meta))
        base_fatal("cannot create rank %d in %s", rank, folder);
    format_meta_free(&meta);
    fuzz_rank_fill(writer, fuzz_below(4) == 0);
    sample_writer_free(writer);
    RankFile file;
    bool is_short = !format_rank_open(&file, folder, rank) || fuzz_rank_is_short(&file);
    format_rank_close(&file);
    return is_short;
}

static bool write_job(int job)
{
    char *folder = format_jobs_folder("record", job);
    base_make_folder(folder);
    bool is_short = true;
    for (int rank = 0; rank < RANKS; rank++)
        if (fuzz_below(20))
            is_short &= write_rank(folder, job, rank);
    free(folder);
    return is_short;
}

static void summarise(const Record *record)
{
    RunSummary summary;
    (fuzz_below(2) ? tool_summary_read : tool_summary_skim)(&summary, record);
    tool_summary_print(stderr, &summary);
    tool_summary_print_damage(stderr, &summary, "");
    json_decref(tool_summary_json(&summary));
    free(tool_fit_find_problem(&summary));
    tool_summary_free(&summary);
    if (record->job_count < 10)
        json_decref(tool_jobs_json(record));
    char *problem;
    format_record_check_input(record, &problem);
    free(problem);
    Inventory files;
    tool_files_read(&files, record);
    format_inventory_free(&files);
}

static void choose_for_pack(const Record *record)
{
    Pack pack = {.record = record, .draft = {.folder = "draft", .failure = "cannot pack"}};
    base_make_folder(pack.draft.folder);
    pack_contents_choose(&pack);
    pack_contents_free(&pack);
}

bool fuzz_record(void)
{
    fuzz_files_write("record/files");
    if (fuzz_below(8))
        write_job_file();
    int later_job = fuzz_below(8) ? 2 : 2 + (int)(fuzz_number() % JOB_LIMIT);
    if (!write_job(1) || (fuzz_below(3) == 0 && !write_job(later_job)))
        return false;
    Record record;
    if (!format_record_open(&record, fuzz_below(4) ? "record" : "record/job-1"))
        return false;
    summarise(&record);
    if (fuzz_below(4) == 0)
        choose_for_pack(&record);
    format_record_close(&record);
    return true;
}
