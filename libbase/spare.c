#include "libbase/spare.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { SPARE_SIZE = 12 << 20, PIECE_SIZE = 1 << 18 };

static struct {
    char *start;
    _Atomic size_t left;
} spare;

static void *map(size_t size)
{
    int saved = errno;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    errno = saved;
    return memory == MAP_FAILED ? NULL : memory;
}

/* NULL unless `kept` bytes would remain. */
static void *take(size_t size, size_t kept)
{
    for (size_t left = spare.left; left >= size + kept;)
        if (atomic_compare_exchange_weak(&spare.left, &left, left - size))
            return spare.start + left - size;
    return NULL;
}

void base_spare_set_aside(void)
{
    if (!spare.start && (spare.start = map(SPARE_SIZE)))
        spare.left = SPARE_SIZE;
}

void *base_spare_pages(size_t size)
{
    void *memory = map(size);
    return memory ? memory : take(roundup(size, (size_t)getpagesize()), 0);
}

bool base_spare_release(void)
{
    void *piece = take(PIECE_SIZE, SPARE_SIZE / 2);
    return piece && munmap(piece, PIECE_SIZE) == 0;
}
