#include "libshim/output/digest.h"

#include <sys/param.h>

static uint64_t hash_block(const void *data)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2"))
        return shim_digest_with_avx2(data, DIGEST_BLOCK);
#endif
    return XXH3_64bits(data, DIGEST_BLOCK);
}

static void add_run(Digest *digest, uint64_t hash)
{
    const uint64_t run[] = {digest->start, hash};
    digest->sum += XXH3_64bits(run, sizeof run);
    digest->start = digest->end;
}

uint64_t shim_digest_value(Digest *digest)
{
    if (digest->start != digest->end)
        add_run(digest, XXH3_64bits_digest(&digest->run));
    return digest->sum;
}

void shim_digest_write(Digest *digest, uint64_t offset, const void *data, size_t size)
{
    if (size && offset != digest->end) {
        shim_digest_value(digest);
        digest->start = digest->end = offset;
    }
    for (size_t part; size; size -= part, data = (const char *)data + part) {
        part = MIN(size, DIGEST_BLOCK - digest->end % DIGEST_BLOCK);
        if (part < DIGEST_BLOCK && digest->start == digest->end)
            XXH3_64bits_reset(&digest->run);
        digest->end += part;
        if (part == DIGEST_BLOCK) {
            add_run(digest, hash_block(data));
            continue;
        }
        XXH3_64bits_update(&digest->run, data, part);
        if (digest->end % DIGEST_BLOCK == 0)
            shim_digest_value(digest);
    }
}
