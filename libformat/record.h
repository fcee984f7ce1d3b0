/* A record as a whole, and the way into libformat, which reads and writes all of mpirr's files.
 *
 * Two runs of an MPI program differ where timing decides: which message a wildcard receive matches,
 * which request completes first, what a clock says. A record notes those outcomes as events, and
 * not the messages' data, which a replay computes again. It must be cheap to write, and readable
 * after any crash. It is a folder with a `job` file and a file for each rank; docs/format.md
 * specifies them.
 *
 *     event.h, model.h, codec.h       events, and how a series of them is compressed
 *     block.h, meta.h, damage.h       the checksummed container that every file uses
 *     writer.h, tail.h, status.h      writing, so that a killed rank loses nothing
 *     reader.h, cursor.h, history.h   reading: a file, its raw events, and what they imply
 *     jobs.h                          the several MPI jobs of one script
 *     reading.h                       clocks and entropy
 *     extract.h, entries.h            the files of extracts and of traces
 *
 * No rank's file stays open, so a record of any size is read rank by rank:
 *
 *     RankFile file;
 *     if (format_record_open_rank(&record, rank, &file)) ...
 *     format_rank_close(&file);
 */
#ifndef LIBFORMAT_RECORD_H
#define LIBFORMAT_RECORD_H

#include "libformat/reader.h"

#define JOB_FILE_FORMAT "%s/job"
/* An empty file, which is there if a rank started an MPI job of its own. */
#define NESTED_FILE_FORMAT "%s/nested"
/* Holds the files of ranks that failed before MPI_Init, until the job has ended. */
#define EARLY_FOLDER_FORMAT "%s/early"
/* Holds what hosts tell each other while a job runs on several. */
#define LIVE_FOLDER_FORMAT "%s/live"
#define STDIN_FILE_FORMAT "%s/stdin"

/* Readers spend time and memory on each rank that is missing, so a record may lack no more. */
enum { MOST_ABSENT_RANKS = 1 << 20 };

typedef struct {
    char *name; /* the folder as the user would write it */
    char *dir;  /* the same, absolute */

    /* A Record shows one of the MPI jobs in the folder (jobs.h). All that follows is of that job.
     */
    int job_number, job_count;
    bool job_is_named; /* by the user; otherwise it is the first that failed, or else the last */
    char *ranks_dir;   /* the folder of its ranks' files, below `name` */

    int size;  /* the number of ranks */
    Meta job;  /* empty for a record made with the bare preload; docs/format.md has the keys */
    Meta meta; /* that of the lowest readable rank of the run */
    bool running;
    bool has_copied_tails; /* in its folder `live`, and they are to be read first */
    int stray; /* the lowest rank that has a file though the run has no such rank, or 0 */
    Damage job_damage;
    char *job_problem; /* a sentence, or NULL */
} Record;

/* `name` may end in /job-N, or be NULL for the latest record in the current folder. False, after
 * a remark, if it is no record or no rank can be read; there is then nothing to close. If it had to
 * choose among several jobs, it says which. */
bool format_record_open(Record *record, const char *name);
void format_record_close(Record *record);

/* The same without the remark, and it must be closed either way. Fails with the damage that keeps
 * every rank from being read, and sets `problem`, which the caller frees. `size` is then 0, and
 * `dir` is NULL unless the folder holds some file of a record. */
bool format_record_try_open(Record *record, const char *name, char **problem);

/* The two above for another job of an open record. */
bool format_record_open_job(Record *job, const Record *record, int number);
bool format_record_try_open_job(Record *job, const Record *record, int number, char **problem);

/* format_record_open for a caller that deals with all jobs: it opens the last unless one is named.
 * If a script was told to end and went on, it opens the job that it was in then, unless none had
 * failed by that one. */
bool format_record_open_whole(Record *record, const char *name);

/* format_rank_open, which also takes a rank of another run for damage. */
bool format_record_open_rank(const Record *record, int rank, RankFile *file);

/* Whether the rank's process is on this host and still writes its record. */
bool format_record_rank_is_alive(const RankFile *file);

/* N for the name "rank-N.mpirr", and otherwise -1. */
int format_record_rank_of(const char *name);

/* Adds the first block of a job's or a rank's file to `meta`. */
bool format_record_read_first_meta(const char *path, Meta *meta);

/* Checks the kept standard input. `problem` is a sentence that the caller frees, or NULL. */
bool format_record_check_input(const Record *record, char **problem);

/* What tells the command and its variables: the job's file, or without one the ranks' keys. */
const Meta *format_record_command_meta(const Record *record);

/* A key of the job, or else of the ranks. */
const char *format_record_get(const Record *record, const char *key, const char *fallback);

/* False, after a remark, unless the record has this rank. */
bool format_record_has_rank(const Record *record, long long rank);

/* Whether a rank of the record in `dir` started an MPI job, which ran unrecorded. */
bool format_record_has_nested_job(const char *dir);

#endif
