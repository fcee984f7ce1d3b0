#include "libformat/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"

/* The first few blocks, and the last of each section, are deflated: so a small extract is as small
 * as it can be. */
enum { THOROUGH_BLOCKS = 3 };

static int open_and_free(char *path, bool create)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | (create ? O_CREAT | O_EXCL : 0), 0600);
    free(path);
    return fd;
}

Spool *format_spool_open(const char *dir, int rank, bool create)
{
    int fd = open_and_free(base_format(SPOOL_FILE_FORMAT, dir, rank), create);
    if (fd < 0)
        return NULL;
    Spool *spool = MAP_FAILED;
    if (!create || (errno = posix_fallocate(fd, 0, sizeof *spool)) == 0)
        spool = mmap(NULL, sizeof *spool, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (spool == MAP_FAILED)
        return NULL;
    spool->file.fd = open_and_free(base_format(EXTRACT_FILE_FORMAT, dir, rank), create);
    spool->packer = NULL;
    if (spool->file.fd >= 0)
        return spool;
    munmap(spool, sizeof *spool);
    return NULL;
}

static bool append_section(Spool *spool, Section section)
{
    Column column = {.data = spool->data[section], .size = spool->sizes[section]};
    BlockType type = BLOCK_FIRST_SECTION + section;
    bool is_bulk = section == SECTION_DATA || section == SECTION_INPUT || section == SECTION_FILES;
    if (!is_bulk || spool->file.position < THOROUGH_BLOCKS || column.size < SECTION_BLOCK)
        return format_block_append(&spool->file, type, &column, 1);
    if (!spool->packer)
        spool->packer = format_bulk_packer(SECTION_BLOCK);
    return format_bulk_append(spool->packer, &spool->file, type, column.data, column.size);
}

bool format_spool_seal(Spool *spool, Section section)
{
    if (spool->sizes[section] && !append_section(spool, section))
        return false;
    spool->sizes[section] = 0;
    return true;
}

bool format_spool_put(Spool *spool, Section section, const void *data, size_t size)
{
    for (const uint8_t *at = data; size > 0;) {
        if (spool->sizes[section] == SECTION_BLOCK && !format_spool_seal(spool, section))
            return false;
        size_t part = MIN(size, SECTION_BLOCK - spool->sizes[section]);
        memcpy(spool->data[section] + spool->sizes[section], at, part);
        spool->sizes[section] += (uint32_t)part;
        at += part;
        size -= part;
    }
    return true;
}

bool format_spool_close(Spool *spool)
{
    int fd = spool->file.fd;
    free(spool->packer);
    munmap(spool, sizeof *spool);
    return close(fd) == 0;
}

void format_section_open(SectionReader *reader, const RankFile *file, Section section)
{
    uint8_t *buffer = base_alloc(1, 1);
    *reader = (SectionReader){file, section, {.fd = file->fd}, buffer, 1, {buffer, buffer, false}};
}

void format_section_close(SectionReader *reader)
{
    free(reader->buffer);
}

static bool add_block(SectionReader *reader, const BlockHeader *header)
{
    size_t kept = (size_t)(reader->left.end - reader->left.at);
    if (reader->left.at != reader->buffer)
        memmove(reader->buffer, reader->left.at, kept);
    reader->buffer = base_reserve(reader->buffer, &reader->capacity, kept + header->size, 1);
    bool read = format_bulk_read(&reader->at, header, reader->buffer + kept);
    reader->left =
        (Bytes){reader->buffer, reader->buffer + kept + (read ? header->size : 0), false};
    return read;
}

bool format_section_fill(SectionReader *reader, size_t size)
{
    while ((size_t)(reader->left.end - reader->left.at) < size) {
        BlockHeader header;
        if (reader->at.position >= reader->file->good.position)
            return false;
        if (!format_block_next(&reader->at, &header) ||
            (header.type == BLOCK_FIRST_SECTION + reader->section && !add_block(reader, &header))) {
            reader->at.position = UINT32_MAX;
            return false;
        }
    }
    return true;
}

bool format_section_get(SectionReader *reader, void *data, size_t size)
{
    for (uint8_t *at = data; size > 0;) {
        if (!format_section_fill(reader, 1))
            return false;
        size_t part = MIN(size, (size_t)(reader->left.end - reader->left.at));
        memcpy(at, reader->left.at, part);
        reader->left.at += part;
        at += part;
        size -= part;
    }
    return true;
}

bool format_section_get_number(SectionReader *reader, uint64_t *number)
{
    format_section_fill(reader, VARINT_MAX);
    *number = base_varint_get(&reader->left);
    return !reader->left.failed;
}
