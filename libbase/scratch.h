/* Memory for the length of one block's writing or reading.
 *
 * A read of the clock can fill a block or need the next, and may come from a signal handler that
 * has interrupted malloc. So it lends memory of its own; without a loan, this is malloc and free.
 */
#ifndef LIBBASE_SCRATCH_H
#define LIBBASE_SCRATCH_H

#include <stddef.h>

/* Until it is called with NULL, this thread takes from `memory` while that lasts. */
void base_scratch_lend(void *memory, size_t size);

/* Not zeroed. Ends the process if memory runs out. */
void *base_scratch_take(size_t size) __attribute__((returns_nonnull));
void base_scratch_return(void *memory);

#endif
