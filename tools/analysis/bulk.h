/* Arrays with an item for each message or call of a trace.
 *
 * A long run's trace is larger than a laptop's memory. Past BULK_HEAP_BYTES in all, these arrays
 * are therefore mapped from nameless temporary files, whose pages the kernel can drop and read
 * again. The analyses walk each rank's items in order, so few pages are in use at a time.
 */
#ifndef TOOLS_ANALYSIS_BULK_H
#define TOOLS_ANALYSIS_BULK_H

#include <stddef.h>

enum { BULK_HEAP_BYTES = 64 << 20 };

/* As base_alloc and free. */
void *analysis_bulk_alloc(size_t count, size_t size);
void analysis_bulk_free(void *array);

void *analysis_bulk_enlarge(void *array, size_t used, size_t wanted);

/* As analysis_grow and ANALYSIS_APPEND in tables.h. */
static inline void *analysis_bulk_grow(void *array, size_t count, size_t size)
{
    enum { STEP = 1 << 18 };
    if (count < STEP ? count & (count - 1) : count % STEP)
        return array;
    return analysis_bulk_enlarge(array, count * size,
                                 (count < STEP ? 2 * count + 1 : count + STEP) * size);
}

#define BULK_APPEND(array, count, ...)                                                             \
    ((array) = analysis_bulk_grow(array, count, sizeof *(array)), (array)[count] = (__VA_ARGS__),  \
     (count)++)

#endif
