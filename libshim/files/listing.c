#include "libshim/files/listing.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "libbase/kernel.h"
#include "libshim/files/state.h"

enum { BUFFER_SIZE = 8192 };

static bool is_visible(const Place *folder, Layer layer, const char *name)
{
    const Tree *tree = &shim_files.tree;
    if (layer == LAYER_WRITTEN)
        return strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0 &&
               (strcmp(name, TREE_OUTSIDE) != 0 || strcmp(folder->path, tree->home) != 0);
    char path[PATH_MAX];
    char above[PATH_MAX];
    base_path_join(path, folder->path[1] ? folder->path : "", "/", name);
    for (Layer upper = layer << 1; upper <= LAYER_WRITTEN; upper <<= 1)
        if (folder->layers & upper && control_tree_locate(tree, upper, path, above) &&
            base_path_stat(above, &(struct stat){0}))
            return false;
    return !(folder->layers & LAYER_RESTORED) ||
           !(control_tree_has_mark(tree, path, TREE_HIDDEN) ||
             control_tree_has_mark(tree, path, TREE_UNLISTED));
}

bool shim_listing_walk(const Place *folder,
                       bool (*visit)(const struct dirent64 *entry, void *context), void *context)
{
    bool goes_on = true;
    for (Layer layer = LAYER_REAL; goes_on && layer <= LAYER_WRITTEN; layer <<= 1) {
        _Alignas(struct dirent64) char buffer[BUFFER_SIZE];
        if (!(folder->layers & layer) ||
            !control_tree_locate(&shim_files.tree, layer, folder->path, buffer))
            continue;
        long fd = KERNEL(openat, AT_FDCWD, buffer, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        for (long size; goes_on && (size = KERNEL(getdents64, fd, buffer, sizeof buffer)) > 0;) {
            for (long at = 0; goes_on && at < size;) {
                const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
                goes_on = !is_visible(folder, layer, entry->d_name) || visit(entry, context);
                at += entry->d_reclen;
            }
        }
        KERNEL(close, fd);
    }
    return goes_on;
}

/* The entries as they were at the first read. The descriptor's offset is the place in them, so
 * rewinddir and seekdir work. */
typedef struct {
    size_t capacity, size; /* both count this head */
} Snapshot;

static bool add_entry(const struct dirent64 *entry, void *context)
{
    Snapshot **snapshot = context;
    Snapshot *old = *snapshot;
    if (old->size + entry->d_reclen > old->capacity) {
        *snapshot = memcpy(base_pages(2 * old->capacity), old, old->size);
        (*snapshot)->capacity *= 2;
        munmap(old, old->capacity);
    }
    struct dirent64 *copy = memcpy((char *)*snapshot + (*snapshot)->size, entry, entry->d_reclen);
    (*snapshot)->size += entry->d_reclen;
    copy->d_off = (off64_t)((*snapshot)->size - sizeof(Snapshot));
    return true;
}

long shim_listing_read(const Place *folder, int fd, void *buffer, size_t size)
{
    _Atomic uint64_t *slot =
        base_table_put(&shim_files.listings, base_key((uint64_t)fd, "", 0), NULL)->values;
    Snapshot *snapshot = shim_pointer(*slot);
    long offset = KERNEL(lseek, fd, 0, SEEK_CUR);
    if (offset < 0)
        return offset;
    if (offset == 0 || !snapshot) {
        snapshot = snapshot ? snapshot : base_pages(BUFFER_SIZE);
        *snapshot =
            (Snapshot){snapshot->capacity ? snapshot->capacity : BUFFER_SIZE, sizeof *snapshot};
        shim_listing_walk(folder, add_entry, &snapshot);
        *slot = (Word)snapshot;
    }
    size_t done = 0;
    for (size_t at = sizeof *snapshot + (size_t)offset; at + done < snapshot->size;) {
        const struct dirent64 *entry = (const struct dirent64 *)((char *)snapshot + at + done);
        if (done + entry->d_reclen > size || entry->d_reclen == 0)
            break;
        memcpy((char *)buffer + done, entry, entry->d_reclen);
        done += entry->d_reclen;
    }
    KERNEL(lseek, fd, offset + (long)done, SEEK_SET);
    return (long)done;
}
