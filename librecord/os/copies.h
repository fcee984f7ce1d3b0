/* Keeps copies of files in the record, within the job's budget.
 *
 * An input that is only read can be had again from where it is, for as long as nobody changes it.
 * One that the run overwrites cannot, so its copy takes the place of such others if need be.
 */
#ifndef LIBRECORD_OS_COPIES_H
#define LIBRECORD_OS_COPIES_H

#include "libshim/files/place.h"

typedef enum {
    COPY_SPARE,  /* only while most of the budget is free */
    COPY_WANTED, /* if it fits; another process may still be making it on return */
    COPY_URGENT, /* the file is about to change */
} CopyNeed;

void record_copies_start(int64_t budget);

/* `fd` is open on the regular file at `place`. False if it is not going to have a copy. */
bool record_copies_keep(const Place *place, long fd, CopyNeed need);

/* Whether a process on any host has set about keeping this version. */
bool record_copies_were_wanted(const Place *place);

#endif
