#include "libformat/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libformat/codec.h"
#include "libbase/support.h"
#include "libformat/writer.h"

enum { LIVE_ATTEMPTS = 20 };

static char *describe(const RankFile *file, int error)
{
    const char *path = file->path;
    long long offset = file->good.offset;
    switch (file->damage) {
    case DAMAGE_NONE:
        break;
    case DAMAGE_MISSING:
        return base_format("%s is missing", path);
    case DAMAGE_UNREADABLE:
        return base_format("cannot read %s: %s", path, strerror(error));
    case DAMAGE_NOT_RECORD:
        return base_format("%s is not an mpirr %s", path, file->tail_path ? "record" : "extract");
    case DAMAGE_NEWER:
        return base_format(
            "%s has a newer format version than this mpirr reads (%d); upgrade mpirr", path,
            FORMAT_VERSION);
    case DAMAGE_CUT:
        if (!file->tail_path)
            return base_format("%s is cut short at byte %lld", path, (long long)file->file_size);
        return base_format("%s is cut short at byte %lld, and has no rank-%d.tail to go on from",
                           path, (long long)file->file_size, file->rank);
    case DAMAGE_CORRUPT:
        return base_format("%s is corrupt: the block at byte %lld fails its check", path, offset);
    case DAMAGE_MIXED:
        return base_format("%s is mixed up: from byte %lld it holds data of another rank or run",
                           path, offset);
    }
    return NULL;
}

static bool read_block(RankFile *file, const BlockFile *at, const BlockHeader *header)
{
    if (header->type == BLOCK_META)
        return format_meta_read(at, header, &file->meta);
    if (header->position == 0)
        return format_damage_to_errno(DAMAGE_CORRUPT);
    if (header->type == BLOCK_STATUS && header->size == sizeof file->status)
        return format_block_read(at, header, &file->status);
    if (header->type == BLOCK_THREAD_TABLE)
        return format_threads_read_block(&file->threads, at, header);
    if (!file->tail_path && header->type >= BLOCK_FIRST_SECTION &&
        header->type <= BLOCK_LAST_SECTION)
        return format_block_read(at, header, NULL);
    if (header->type == BLOCK_THREADS) {
        file->thread_blocks++;
        return format_block_read(at, header, NULL);
    }
    if (header->type >= STREAM_COUNT)
        return format_damage_to_errno(DAMAGE_CORRUPT);
    if (!format_block_read(at, header, NULL))
        return false;
    file->sealed[header->type]++;
    return true;
}

/* Fails with DAMAGE_CUT unless the file is closed, which its status block shows. */
static bool read_blocks(RankFile *file)
{
    BlockHeader header;
    do {
        BlockFile at = file->good;
        if (!format_block_next(&at, &header) || !read_block(file, &at, &header)) {
            file->status = (RankStatus){0};
            return false;
        }
        file->good = at;
    } while (header.type != BLOCK_STATUS);
    return file->good.offset >= file->file_size || format_damage_to_errno(DAMAGE_CORRUPT);
}

static bool read_tail_part(const char *path, void *data, size_t size, off_t offset)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool read = fd >= 0 && base_read_at(fd, data, size, offset);
    if (fd >= 0)
        close(fd);
    return read;
}

/* A count that is out of bounds is left for check_tail. */
static bool read_lanes(RankFile *file, uint64_t count)
{
    struct stat about;
    file->lane_count = 0;
    if (count == 0 || count > LANE_LIMIT)
        return true;
    if (stat(file->tail_path, &about) != 0 || about.st_size < format_lane_offset(count))
        return false;
    file->lanes = base_resize(file->lanes, count, sizeof(Lane));
    file->lane_count = count;
    return read_tail_part(file->tail_path, file->lanes, count * sizeof(Lane),
                          format_lane_offset(0));
}

static bool lanes_are_valid(const RankFile *file, const Tail *tail)
{
    for (const Lane *lane = file->lanes; lane < file->lanes + file->lane_count; lane++)
        if (memcmp(lane->magic, LANE_MAGIC, sizeof lane->magic) != 0 ||
            (lane->head.state != PIECE_NONE &&
             (lane->head.state > PIECE_BATCH || format_lane_used(lane) > sizeof lane->bytes)))
            return false;
    return file->lane_count == tail->lane_count;
}

static bool find_tail(RankFile *file, Tail *tail)
{
    size_t size = file->good.version == 1 ? offsetof(Tail, streams[STREAM_ANSWERS]) : sizeof *tail;
    const char *tail_dir = format_meta_get(&file->meta, "tail_dir", NULL);
    if (tail_dir && access(file->tail_path, F_OK) != 0) {
        free(file->tail_path);
        file->tail_path = base_format(TAIL_FILE_FORMAT, tail_dir, file->rank);
    }
    return read_tail_part(file->tail_path, tail, size, 0) && read_lanes(file, tail->lane_count);
}

/* The caller frees it. */
static char *end_path_of(const RankFile *file)
{
    char *dir = base_format("%.*s", (int)(basename(file->path) - file->path) - 1, file->path);
    char *path = base_format(END_FILE_FORMAT, dir, file->rank);
    free(dir);
    return path;
}

/* All zeros if the rank has left none. */
static EndMark read_end_mark(const RankFile *file)
{
    EndMark mark;
    char *path = end_path_of(file);
    bool found = read_tail_part(path, &mark, sizeof mark, 0) && mark.file_id == file->good.file_id;
    free(path);
    return found ? mark : (EndMark){0};
}

static bool check_freshness(RankFile *file, const EndMark *mark)
{
    const RankStatus *status = &file->status;
    if (status->calls > mark->calls ||
        (status->calls == mark->calls && (!mark->has_ending || status->ending.kind != ENDING_NONE)))
        return true;
    file->problem = base_format("%s is stale: it stops at call %llu, and the rank ended at call "
                                "%llu; its host may not have "
                                "written it back yet",
                                file->tail_path, (unsigned long long)status->calls,
                                (unsigned long long)mark->calls);
    return format_damage_to_errno(DAMAGE_CUT);
}

/* For a file that ends early, and a tail that does not go on from there. */
static void describe_misfit(RankFile *file, bool is_whole)
{
    struct stat about;
    if (stat(file->tail_path, &about) != 0)
        return;
    file->problem = is_whole ? base_format("%s is cut short at byte %lld: its rank-%d.tail goes on "
                                           "from later, as in a copy of a running job's record",
                                           file->path, (long long)file->file_size, file->rank)
                             : base_format("%s is cut short at byte %lld", file->tail_path,
                                           (long long)about.st_size);
}

/* A running rank may have sealed a model while it was being copied. */
static bool tail_is_steady(const RankFile *file, const Tail *tail)
{
    for (int i = 0; i < format_stream_count(tail->version); i++) {
        uint32_t sequence;
        off_t offset = (const char *)&tail->streams[i].sequence - (const char *)tail;
        if (!read_tail_part(file->tail_path, &sequence, sizeof sequence, offset) ||
            sequence != tail->streams[i].sequence || sequence > file->sealed[i])
            return false;
    }
    return true;
}

static bool check_tail(const RankFile *file, Tail *tail)
{
    if (memcmp(tail->magic, TAIL_MAGIC, sizeof tail->magic) != 0 ||
        tail->version != file->good.version ||
        (tail->version > 1 && memcmp(tail->last_magic, TAIL_MAGIC, sizeof tail->last_magic) != 0))
        return format_damage_to_errno(DAMAGE_CORRUPT);
    if (tail->file_id != file->good.file_id)
        return format_damage_to_errno(DAMAGE_MIXED);
    if (!tail_is_steady(file, tail))
        return format_damage_to_errno(DAMAGE_CUT);
    for (int i = 0; i < format_stream_count(tail->version); i++) {
        Model *model = &tail->streams[i];
        if (model->sequence < file->sealed[i])
            model->run_count = 0;
        if (model->symbol_count == 0 || (model->run_count > 0 && !format_model_is_valid(model)))
            return format_damage_to_errno(DAMAGE_CORRUPT);
    }
    return lanes_are_valid(file, tail) || format_damage_to_errno(DAMAGE_CORRUPT);
}

/* Threads go on changing their entries after a recording has stopped. */
static void read_thread_file(RankFile *file)
{
    char *path = base_format(THREAD_FILE_FORMAT, file->tail_path);
    if (!file->status.stopped_errno)
        format_threads_read_file(&file->threads, path, true);
    free(path);
}

/* For a file that is not closed. */
static bool read_tail(RankFile *file)
{
    Tail *tail = base_alloc(1, sizeof *tail);
    EndMark mark = read_end_mark(file);
    Damage result = DAMAGE_CUT;
    bool found = false;
    for (int attempt = 0; attempt < LIVE_ATTEMPTS && result == DAMAGE_CUT; attempt++) {
        found = find_tail(file, tail);
        result = format_damage_of(read_blocks(file));
        if (result != DAMAGE_CUT || !found)
            break;
        result = format_damage_of(check_tail(file, tail));
        if (result == DAMAGE_NONE) {
            file->status = tail->status;
            file->tail = tail;
            read_thread_file(file);
            return check_freshness(file, &mark);
        }
        if (result != DAMAGE_CUT)
            file->problem = base_format(
                "%s is %s", file->tail_path,
                result == DAMAGE_MIXED ? "mixed up: it belongs to another rank or run" : "corrupt");
    }
    free(tail);
    file->lane_count = 0;
    if (result == DAMAGE_CUT)
        describe_misfit(file, found);
    return format_damage_to_errno(result);
}

static bool read_file(RankFile *file)
{
    struct stat about;
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &about) != 0)
        return false;
    file->file_size = about.st_size;
    file->good.fd = file->fd;
    if (read_blocks(file))
        return true;
    return format_damage_of(false) == DAMAGE_CUT && file->good.position > 0 && file->tail_path &&
           read_tail(file);
}

bool format_rank_open(RankFile *file, const char *dir, int rank)
{
    return format_rank_open_with_copy(file, dir, rank, NULL);
}

bool format_rank_open_with_copy(RankFile *file, const char *dir, int rank, const char *copies)
{
    char *copy = copies ? base_format(TAIL_FILE_FORMAT, copies, rank) : NULL;
    const char *tails = copy && access(copy, F_OK) == 0 ? copies : dir;
    free(copy);
    *file = (RankFile){.rank = rank,
                       .path = base_format(RANK_FILE_FORMAT, dir, rank),
                       .tail_path = base_format(TAIL_FILE_FORMAT, tails, rank)};
    file->damage = format_damage_of(read_file(file));
    if (!file->problem)
        file->problem = describe(file, errno);
    format_status_sanitize(&file->status);
    format_threads_finish(&file->threads, &file->status, file->good.version);
    if (file->good.position == 0)
        return format_damage_to_errno(file->damage);

    long long owner = format_meta_number(&file->meta, "rank", -1);
    long long size = format_meta_number(&file->meta, "size", 0);
    if (owner == rank && size > rank && size <= RANK_LIMIT) {
        file->size = (int)size;
        return true;
    }
    free(file->problem);
    file->damage = DAMAGE_MIXED;
    file->problem =
        base_format("%s is mixed up: it was written by rank %lld of %lld", file->path, owner, size);
    return format_damage_to_errno(file->damage);
}

bool format_extract_open(RankFile *file, const char *path)
{
    *file = (RankFile){.path = base_format("%s", path)};
    file->damage = format_damage_of(read_file(file));
    int error = errno;
    long long rank = format_meta_number(&file->meta, "rank", -1);
    long long size = format_meta_number(&file->meta, "size", 0);
    if (format_meta_get(&file->meta, "extract", NULL) && rank >= 0 && rank < size &&
        size <= RANK_LIMIT) {
        file->rank = (int)rank;
        file->size = (int)size;
    } else if (file->good.position > 0) {
        file->damage = DAMAGE_NOT_RECORD;
    }
    file->problem = describe(file, error);
    format_status_sanitize(&file->status);
    format_threads_finish(&file->threads, &file->status, file->good.version);
    return format_damage_to_errno(file->damage);
}

void format_rank_close(RankFile *file)
{
    if (file->fd >= 0)
        close(file->fd);
    format_meta_free(&file->meta);
    format_threads_free(&file->threads);
    free(file->path);
    free(file->problem);
    free(file->tail);
    free(file->lanes);
    free(file->tail_path);
    *file = (RankFile){.fd = -1};
}

bool format_rank_peek(const char *dir, int rank, RankStatus *status)
{
    char *path = base_format(TAIL_FILE_FORMAT, dir, rank);
    bool read = read_tail_part(path, status, sizeof *status, offsetof(Tail, status));
    free(path);
    if (read)
        format_status_sanitize(status);
    return read;
}

bool format_rank_append_lanes(const RankFile *file, BlockFile *out)
{
    for (size_t i = 0; i < file->lane_count; i++) {
        Column pieces = format_lane_pieces(&file->lanes[i]);
        if (pieces.size && !format_block_append(out, BLOCK_THREADS, &pieces, 1))
            return false;
    }
    return true;
}

ThreadTable format_rank_peek_threads(const char *dir, int rank, const RankStatus *status)
{
    ThreadTable threads = {0};
    char *tail = base_format(TAIL_FILE_FORMAT, dir, rank);
    char *path = base_format(THREAD_FILE_FORMAT, tail);
    format_threads_read_file(&threads, path, false);
    format_threads_finish(&threads, status, FORMAT_VERSION);
    free(path);
    free(tail);
    return threads;
}

bool format_rank_seal(const RankFile *file)
{
    if (!file->tail || file->damage != DAMAGE_NONE)
        return true;
    BlockFile out = file->good;
    out.fd = open(file->path, O_WRONLY | O_CLOEXEC);
    if (out.fd < 0)
        return false;
    bool written = ftruncate(out.fd, out.offset) == 0;
    for (int i = 0; i < STREAM_COUNT && written; i++)
        if (file->tail->streams[i].run_count > 0)
            written = format_model_append(&out, (BlockType)i, &file->tail->streams[i]);
    written = written && format_rank_append_lanes(file, &out) &&
              format_threads_append(&out, &file->threads) &&
              format_block_append(&out, BLOCK_STATUS,
                                  &(Column){.data = &file->status, .size = sizeof file->status}, 1);
    if (close(out.fd) != 0 || !written || unlink(file->tail_path) != 0)
        return false;
    char *mark = end_path_of(file);
    char *threads = base_format(THREAD_FILE_FORMAT, file->tail_path);
    unlink(mark);
    unlink(threads);
    free(threads);
    free(mark);
    return true;
}
