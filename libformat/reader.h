/* Opens one rank's record: its sealed blocks and, if the rank died or still runs, its tail.
 *
 * Opening checks every checksum. A damaged file still opens, as the part before the damage.
 */
#ifndef LIBFORMAT_READER_H
#define LIBFORMAT_READER_H

#include "libformat/meta.h"
#include "libformat/tail.h"
#include "libformat/thread_table.h"

typedef struct {
    int rank, size;
    char *path;
    int fd;
    Meta meta;
    RankStatus status; /* all zeros if it was lost */
    ThreadTable threads;

    Damage damage;
    char *problem;  /* the damage as a sentence that names the file, or NULL */
    BlockFile good; /* just past the last good block */
    off_t file_size;
    uint32_t sealed[STREAM_COUNT]; /* the number of good blocks */
    Tail *tail;                    /* a copy, or NULL if the file is closed or its tail is lost */
    uint32_t thread_blocks;
    Lane *lanes; /* copies, as of the tail */
    size_t lane_count;
    char *tail_path; /* NULL for an extract */
} RankFile;

/* False if nothing at all can be read. Either way `damage` and `problem` are set, and the file must
 * be closed. */
bool format_rank_open(RankFile *file, const char *dir, int rank);

/* The same, but a copy of its tail in the folder `copies`, which may be NULL, comes first. */
bool format_rank_open_with_copy(RankFile *file, const char *dir, int rank, const char *copies);

/* The same for an extract (extract.h), but false on any damage. */
bool format_extract_open(RankFile *file, const char *path);

void format_rank_close(RankFile *file);

/* Reads only the status of a rank that may be running, cheaply. False if it has no tail. */
bool format_rank_peek(const char *dir, int rank, RankStatus *status);

/* The same for its threads, without their backtraces. The caller frees the table. */
ThreadTable format_rank_peek_threads(const char *dir, int rank, const RankStatus *status);

/* Writes what the tail has of the threads' streams, as the next blocks of `out`. */
bool format_rank_append_lanes(const RankFile *file, BlockFile *out);

/* Turns the tail of a dead rank into checksummed blocks, and removes it. False on an error, with
 * errno set; the record is then as readable as before. A stale tail is left, since the rest of it
 * may yet arrive. */
bool format_rank_seal(const RankFile *file);

#endif
