/* Arrays that grow at their end, and keep no capacity beside their count. */
#ifndef TOOLS_ANALYSIS_GROW_H
#define TOOLS_ANALYSIS_GROW_H

#include "libbase/support.h"

/* Makes room in an array that has only ever grown through this for the item at index `count`. The
 * spare room stays untouched, so that it costs no memory. */
static inline void *analysis_grow(void *array, size_t count, size_t size)
{
    enum { STEP = 1 << 20 };
    if (count < STEP ? count & (count - 1) : count % STEP)
        return array;
    return base_resize(array, count < STEP ? 2 * count : count + STEP, size);
}

/* Appends an item to such an array, and gives its index. */
#define ANALYSIS_APPEND(array, count, ...)                                                         \
    ((array) = analysis_grow(array, count, sizeof *(array)), (array)[count] = (__VA_ARGS__),       \
     (count)++)

#endif
