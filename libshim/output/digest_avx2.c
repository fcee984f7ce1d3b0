/* xxHash picks its instructions when it is compiled, and AVX2 halves its time. */
#if defined(__x86_64__)
#include <immintrin.h>
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif
#define XXH_VECTOR 2 /* XXH_AVX2 */
#endif

#include "libshim/output/digest.h"

uint64_t shim_digest_with_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

#if defined(__x86_64__) && defined(__clang__)
#pragma clang attribute pop
#endif
