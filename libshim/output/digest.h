/* A digest of bytes and their places that does not depend on how they were split into calls.
 *
 * Consecutive bytes form a run, which ends at each multiple of DIGEST_BLOCK. The digest is the sum
 * of a hash of each run and its offset, so the order of whole runs does not matter either.
 */
#ifndef LIBSHIM_OUTPUT_DIGEST_H
#define LIBSHIM_OUTPUT_DIGEST_H

#define XXH_INLINE_ALL
#include <stdint.h>
#include <xxhash.h>

enum { DIGEST_BLOCK = 4096 };

/* A zeroed one is empty. */
typedef struct {
    XXH3_state_t run; /* of the bytes from `start` to `end`, if there are any */
    uint64_t start, end, sum;
} Digest;

void shim_digest_write(Digest *digest, uint64_t offset, const void *data, size_t size);
uint64_t shim_digest_value(Digest *digest);

/* XXH3_64bits, for a processor that has AVX2. */
uint64_t shim_digest_with_avx2(const void *data, size_t size);

#endif
