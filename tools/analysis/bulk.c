#include "tools/analysis/bulk.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/map.h"
#include "libbase/support.h"

enum { SMALLEST_MAPPED = 256 << 10, MOST_PIECES = 256 };

/* Each enlargement maps one more file, just after the others. */
typedef struct {
    size_t size, piece_count;
    size_t pieces[MOST_PIECES];
} Mapped;

static Map mapped; /* by address */
static size_t heap_bytes;

static char *checked(void *address)
{
    if (address == MAP_FAILED)
        base_fatal("out of memory");
    return address;
}

/* /tmp is often in memory. Without room on the disk, memory may still do. */
static void map_piece(char *address, size_t size)
{
    const char *folder = getenv("TMPDIR");
    int fd = open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    bool has_room = fd >= 0 && fallocate(fd, 0, 0, (off_t)size) == 0;
    checked(mmap(address, size, PROT_READ | PROT_WRITE,
                 MAP_FIXED | (has_room ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS),
                 has_room ? fd : -1, 0));
    if (fd >= 0)
        close(fd);
}

/* An array grows by an eighth at least, so that its pieces stay few. */
static char *add_piece(char *array, Mapped *entry, size_t wanted)
{
    size_t added = roundup(MAX(wanted - entry->size, entry->size / 8), SMALLEST_MAPPED);
    char *moved = checked(mmap(NULL, entry->size + added, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    for (size_t i = 0, at = 0; i < entry->piece_count; at += entry->pieces[i++])
        checked(mremap(array + at, entry->pieces[i], entry->pieces[i],
                       MREMAP_MAYMOVE | MREMAP_FIXED, moved + at));
    map_piece(moved + entry->size, added);
    entry->pieces[entry->piece_count++] = added;
    entry->size += added;
    base_map_put(&mapped, (uintptr_t)moved, 0)->pointer = entry;
    return moved;
}

static bool fits_heap(size_t size)
{
    return size < SMALLEST_MAPPED || heap_bytes + size <= BULK_HEAP_BYTES;
}

static void *counted(void *array)
{
    heap_bytes += malloc_usable_size(array);
    return array;
}

void *analysis_bulk_alloc(size_t count, size_t size)
{
    return fits_heap(count * size) ? counted(base_alloc(count, size))
                                   : add_piece(NULL, base_alloc(1, sizeof(Mapped)), count * size);
}

void *analysis_bulk_enlarge(void *array, size_t used, size_t wanted)
{
    Mapped *entry = base_map_get(&mapped, (uintptr_t)array, 0);
    if (entry && wanted <= entry->size)
        return array;
    if (entry) {
        base_map_remove(&mapped, (uintptr_t)array, 0);
        return add_piece(array, entry, wanted);
    }
    heap_bytes -= malloc_usable_size(array);
    if (fits_heap(wanted))
        return counted(base_resize(array, wanted, 1));
    char *moved = add_piece(NULL, base_alloc(1, sizeof(Mapped)), wanted);
    if (array)
        memcpy(moved, array, used);
    free(array);
    return moved;
}

void analysis_bulk_free(void *array)
{
    Mapped *entry = base_map_get(&mapped, (uintptr_t)array, 0);
    if (entry) {
        base_map_remove(&mapped, (uintptr_t)array, 0);
        munmap(array, entry->size);
        free(entry);
    } else {
        heap_bytes -= malloc_usable_size(array);
        free(array);
    }
}
