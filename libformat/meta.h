/* What a file says about itself: an ordered list of keys and values, where a key may repeat.
 * docs/format.md lists the keys. A zeroed Meta is empty. */
#ifndef LIBFORMAT_META_H
#define LIBFORMAT_META_H

#include "libbase/identity.h"
#include "libformat/block.h"

typedef struct {
    char *text; /* key, NUL, value, NUL, ... */
    size_t size;
} Meta;

void format_meta_add(Meta *meta, const char *key, const char *value);
void format_meta_add_number(Meta *meta, const char *key, long long value);

/* The first value of `key` after the value `previous`, or from the start if that is NULL. */
const char *format_meta_next(const Meta *meta, const char *key, const char *previous);
const char *format_meta_get(const Meta *meta, const char *key, const char *fallback);
long long format_meta_number(const Meta *meta, const char *key, long long fallback);

void format_meta_add_all(Meta *meta, const Meta *more);

/* Adds the key "host", with this host's name, and "slurm_step" if this process is in one. */
void format_meta_add_host(Meta *meta);

/* Adds the keys "pid" and "process", which name this process. */
void format_meta_add_identity(Meta *meta);

/* What those say. Its `machine` is 0 in a record of format 1. */
Identity format_meta_identity(const Meta *meta);

/* Adds a key "env" with the value NAME=VALUE for each variable that can change how MPI behaves.
 * Leaves out addresses, keys and whatever else a launcher makes up for one run. */
void format_meta_add_environment(Meta *meta);

bool format_meta_append(BlockFile *file, const Meta *meta);

/* Adds the contents of the block that format_block_next just passed. All of a file's blocks of this
 * type together hold at most META_MAX_SIZE bytes. */
enum { META_MAX_SIZE = 4 * BLOCK_MAX_SIZE };
bool format_meta_read(const BlockFile *file, const BlockHeader *header, Meta *meta);

/* Adds the first block of a file, if that can be read. */
void format_meta_read_first(const char *path, Meta *meta);

void format_meta_free(Meta *meta);

#endif
