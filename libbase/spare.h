/* Memory that is set aside while there is some, for when the program has taken all the rest.
 *
 * A rank that has run out of memory must still end as it would without mpirr, and leave its record.
 * base_pages, base_alloc and their like draw on this once the system refuses them. It costs address
 * space alone until then, and is never refilled. Any thread or signal handler may draw on it.
 */
#ifndef LIBBASE_SPARE_H
#define LIBBASE_SPARE_H

#include <stdbool.h>
#include <stddef.h>

void base_spare_set_aside(void);

/* Zeroed pages from the system, or else spare ones, or else NULL. munmap takes either kind. */
void *base_spare_pages(size_t size);

/* Gives the system a piece, so that malloc is worth another try. False once only half is left,
 * which is for the rank's ending: that takes pages, and does not call malloc. */
bool base_spare_release(void);

#endif
