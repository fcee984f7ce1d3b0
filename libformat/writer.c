#include "libformat/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/support.h"
#include "libformat/sealed.h"
#include "libbase/kernel.h"
#include "libbase/map.h"
#include "libbase/scratch.h"
#include "libbase/table.h"

static uint32_t no_count;

static void stream_reset(Stream *stream, uint32_t sequence)
{
    Model *model = stream->model;
    model->run_count = 0;
    atomic_signal_fence(memory_order_release);
    model->symbol_count = 1;
    model->value_bytes = 0;
    atomic_signal_fence(memory_order_release);
    model->sequence = sequence;
    stream->context = stream->contexts;
    *stream->context = (Context){.count = &no_count};
    memset(stream->lookup, 0, sizeof stream->lookup);
}

/* Swaps the shared mapping for private memory at the same address, so that pointers into the tail
 * stay usable and the file keeps what it has. */
static void detach(Writer *writer)
{
    writer->stopped = true;
    Tail *copy = base_pages(sizeof *copy);
    copy->status = writer->tail->status;
    for (int i = 0; i < STREAM_COUNT; i++)
        memcpy(&copy->streams[i], &writer->tail->streams[i], offsetof(Model, symbols));
    /* UCX replaces libc's mremap with one that drops the new address. */
    if (syscall(SYS_mremap, copy, sizeof *copy, sizeof *copy, MREMAP_MAYMOVE | MREMAP_FIXED,
                writer->tail) == -1)
        base_fatal("cannot let go of %s: %s", writer->tail_path, strerror(errno));
}

static void stop(Writer *writer, int error)
{
    writer->tail->status.stopped_errno = (uint32_t)error;
    base_remark(
        "RECORDING STOPPED: cannot write %s: %s\n  The job goes on; the record ends at call %llu.",
        writer->path, strerror(error), (unsigned long long)writer->tail->status.calls);
    detach(writer);
}

/* False with errno set. */
static bool within_size_limit(off_t size)
{
    errno = EFBIG;
    return format_file_may_grow_to(size);
}

static bool has_room(const BlockFile *file, const Column *columns, size_t count)
{
    off_t most = file->offset + 1024;
    for (size_t i = 0; i < count; i++)
        most += (off_t)columns[i].size;
    return within_size_limit(most);
}

bool format_model_append(BlockFile *file, BlockType stream, const Model *model)
{
    Column columns[SEALED_COLUMNS];
    SealedScratch *scratch = base_scratch_take(sizeof *scratch);
    size_t count = format_sealed_encode(stream, model, scratch, columns);
    bool written =
        has_room(file, columns, count) && format_block_append(file, stream, columns, count);
    base_scratch_return(scratch);
    return written;
}

/* A program may close descriptors that it did not open, and then reuse their numbers. */
static bool reopen(Writer *writer)
{
    writer->file.fd = open(writer->path, O_WRONLY | O_CLOEXEC);
    return writer->file.fd >= 0;
}

/* Whether this thread is in append_in_turn with the lock, and whether it could be cancelled before.
 */
static _Thread_local volatile bool is_appending;
static _Thread_local int cancel_state;
static _Thread_local volatile off_t size_before;

static void end_appending(Writer *writer)
{
    is_appending = false;
    pthread_mutex_unlock(&writer->file_lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* `model` if there is one, or else the column. */
typedef struct {
    Writer *writer;
    BlockType type;
    const Model *model;
    Column column;
} NewBlock;

static bool write_block(BlockFile *file, const NewBlock *block)
{
    if (block->model)
        return format_model_append(file, block->type, block->model);
    return has_room(file, &block->column, 1) &&
           format_block_append(file, block->type, &block->column, 1);
}

/* A signal handler has interrupted one block, and needs another. Waiting would be for ever. The
 * first loses its place in the file, since its model does not outlast the stop. */
static void refuse_nested(const NewBlock *block)
{
    Writer *writer = block->writer;
    if (block->type == BLOCK_META || writer->stopped)
        return;
    writer->file.offset = -1;
    stop(writer, EINTR);
}

static void append_in_turn(void *context)
{
    const NewBlock *block = context;
    Writer *writer = block->writer;
    if (is_appending) {
        refuse_nested(block);
        return;
    }
    /* The program's call, such as a read of the clock, may not be one where it can be cancelled. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&writer->file_lock);
    size_before = writer->file.offset;
    is_appending = true;
    if (!writer->stopped) {
        BlockFile *file = &writer->file;
        base_scratch_lend(writer->scratch, WRITER_SCRATCH_SIZE);
        bool written = reopen(writer) && write_block(file, block);
        int error = errno;
        base_scratch_lend(NULL, 0);
        if (file->fd >= 0 && close(file->fd) != 0 && written) {
            written = false;
            error = errno;
        }
        if (!written && !writer->stopped)
            stop(writer, error);
    }
    end_appending(writer);
}

static void append_block(Writer *writer, BlockType type, const Model *model, Column column)
{
    int saved = errno;
    base_run_bulky(append_in_turn, &(NewBlock){writer, type, model, column});
    errno = saved;
}

void format_writer_recover(Writer *writer)
{
    if (!is_appending)
        return;
    base_scratch_lend(NULL, 0);
    struct stat about;
    if (!writer->stopped && (stat(writer->path, &about) != 0 || about.st_size != size_before))
        stop(writer, EINTR);
    end_appending(writer);
}

void format_stream_seal(Stream *stream)
{
    Writer *writer = stream->writer;
    append_block(writer, (BlockType)(stream - writer->streams), stream->model, (Column){0});
    stream_reset(stream, stream->model->sequence + 1);
}

static uint16_t symbol_of(Stream *stream, const Event *event)
{
    Model *model = stream->model;
    uint64_t words[sizeof *event / sizeof(uint64_t)];
    memcpy(words, event, sizeof words);
    for (uint64_t at = base_hash(base_hash(words[0], words[1]) + words[2], words[3]);; at++) {
        uint16_t *slot = &stream->lookup[at % COUNT_OF(stream->lookup)];
        if (*slot == 0) {
            *slot = (uint16_t)model->symbol_count;
            model->symbols[*slot] = *event;
            stream->contexts[*slot] = (Context){.count = &no_count};
            atomic_signal_fence(memory_order_release);
            model->symbol_count++;
        }
        if (format_event_equal(&model->symbols[*slot], event))
            return *slot;
    }
}

void format_stream_append_surprise(Stream *stream, const Event *event)
{
    if (format_stream_is_full(stream))
        format_stream_seal(stream);
    Model *model = stream->model;
    Context *context = stream->context;
    uint16_t symbol = symbol_of(stream, event);
    Run *run = &model->runs[model->run_count];
    *run = (Run){(uint16_t)(context - stream->contexts), symbol, 1};
    atomic_signal_fence(memory_order_release);
    model->run_count++;
    stream->context = &stream->contexts[symbol];
    *context = (Context){*event, &run->count, stream->context};
    stream->surprises++;
}

void format_stream_append_with(Stream *stream, Event event, uint64_t value, const void *blob)
{
    Model *model = stream->model;
    size_t blob_size = event.flags & FLAG_BLOB ? (size_t)event.bytes : 0;
    if (!format_stream_has_room(stream, blob_size))
        format_stream_seal(stream);
    uint8_t *out = model->values + model->value_bytes;
    if (format_event_has_value(&event))
        out = base_varint_put(out, value);
    if (blob_size)
        memcpy(out, blob, blob_size);
    model->value_bytes = (uint32_t)(out + blob_size - model->values);
    format_stream_append(stream, event);
}

/* The space is allocated first: a store to a hole in a full disk would raise SIGBUS. */
static Tail *map_tail(const char *path)
{
    int fd = within_size_limit(sizeof(Tail))
                 ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return NULL;
    int error = posix_fallocate(fd, 0, sizeof(Tail));
    Tail *tail =
        error ? MAP_FAILED : mmap(NULL, sizeof *tail, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (tail == MAP_FAILED) {
        error = error ? error : errno;
        unlink(path);
    }
    close(fd);
    errno = error;
    return error ? NULL : tail;
}

static void start_tail(Writer *writer, Tail *tail)
{
    tail->version = FORMAT_VERSION;
    tail->file_id = writer->file.file_id;
    writer->tail = tail;
    for (int i = 0; i < STREAM_COUNT; i++) {
        writer->streams[i].model = &tail->streams[i];
        writer->streams[i].writer = writer;
        stream_reset(&writer->streams[i], 0);
    }
    memcpy(tail->last_magic, TAIL_MAGIC, sizeof tail->last_magic);
    memcpy(tail->magic, TAIL_MAGIC, sizeof tail->magic);
}

bool format_writer_open(Writer *writer, const char *dir, const char *tail_dir, int rank,
                        const Meta *meta)
{
    writer->path = base_format(RANK_FILE_FORMAT, dir, rank);
    writer->tail_path = base_format(TAIL_FILE_FORMAT, tail_dir, rank);
    writer->end_path = base_format(END_FILE_FORMAT, dir, rank);
    writer->scratch = base_pages(WRITER_SCRATCH_SIZE);
    pthread_mutex_init(&writer->file_lock, NULL);
    BlockFile *file = &writer->file;
    file->file_id = (uint32_t)crc32(crc32(0, (const Bytef *)meta->text, (uInt)meta->size),
                                    (const Bytef *)getauxval(AT_RANDOM), 4);
    file->fd = open(writer->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return false;
    Tail *tail = map_tail(writer->tail_path);
    if (tail)
        start_tail(writer, tail);
    bool opened = tail && format_meta_append(file, meta);
    int error = errno;
    close(file->fd);
    if (!opened) {
        unlink(writer->path);
        if (tail)
            unlink(writer->tail_path);
    }
    errno = error;
    return opened;
}

void format_writer_open_stopped(Writer *writer, int error)
{
    start_tail(writer, base_alloc(1, sizeof(Tail)));
    writer->tail->status.stopped_errno = (uint32_t)error;
    writer->stopped = true;
}

void format_writer_mark_end(Writer *writer, bool is_certain)
{
    if (writer->stopped || (writer->has_end_mark && !is_certain))
        return;
    writer->has_end_mark = true;
    const RankStatus *status = &writer->tail->status;
    EndMark mark = {writer->file.file_id, is_certain, status->calls};
    long fd = KERNEL(openat, AT_FDCWD, writer->end_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    KERNEL(write, fd, &mark, sizeof mark);
    KERNEL(close, fd);
    /* NFS writes a file back when a descriptor that could write to it is closed. */
    KERNEL(close, KERNEL(openat, AT_FDCWD, writer->tail_path, O_WRONLY | O_CLOEXEC));
}

void format_writer_add_meta(Writer *writer, const Meta *meta)
{
    append_block(writer, BLOCK_META, NULL, (Column){.data = meta->text, .size = meta->size});
}

void format_writer_add_block(Writer *writer, BlockType type, Column column)
{
    append_block(writer, type, NULL, column);
}

static Lane *map_lane(const char *path, off_t offset)
{
    if (!within_size_limit(offset + LANE_SIZE))
        return NULL;
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    int error = fd < 0 ? (int)-fd : posix_fallocate((int)fd, offset, LANE_SIZE);
    off_t skip = offset % getpagesize();
    char *start = error ? MAP_FAILED
                        : mmap(NULL, (size_t)skip + LANE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                               (int)fd, offset - skip);
    errno = error ? error : errno;
    KERNEL(close, fd);
    return start == MAP_FAILED ? NULL : (Lane *)(start + skip);
}

Lane *format_writer_add_lane(Writer *writer)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&writer->file_lock);
    Lane *lane = writer->stopped
                     ? NULL
                     : map_lane(writer->tail_path, format_lane_offset(writer->tail->lane_count));
    if (lane) {
        memcpy(lane->magic, LANE_MAGIC, sizeof lane->magic);
        atomic_signal_fence(memory_order_release);
        writer->tail->lane_count++;
    } else if (!writer->stopped) {
        stop(writer, errno);
    }
    end_appending(writer);
    return lane;
}

void format_writer_close(Writer *writer)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        if (writer->streams[i].model->run_count > 0)
            format_stream_seal(&writer->streams[i]);
    append_block(writer, BLOCK_STATUS, NULL,
                 (Column){.data = &writer->tail->status, .size = sizeof(RankStatus)});
    if (!writer->stopped) {
        unlink(writer->tail_path);
        if (writer->has_end_mark)
            unlink(writer->end_path);
        detach(writer);
    }
    /* The caller may be a signal handler that has interrupted malloc. */
    munmap(writer->scratch, WRITER_SCRATCH_SIZE);
    writer->scratch = NULL;
}

void format_writer_abandon(Writer *writer)
{
    pthread_mutex_init(&writer->file_lock, NULL);
    if (!writer->stopped)
        detach(writer);
}
