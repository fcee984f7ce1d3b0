/* The moment before the program looks at a clock or a file.
 *
 * What it sees there depends on when it looks, so that is where chaos (librecord/steer) delays it.
 */
#ifndef LIBSHIM_OS_LOOK_H
#define LIBSHIM_OS_LOOK_H

#include "libbase/table.h"
#include "libshim/core/call.h"

/* Or NULL. `key` stands for the place in the program, or for the file, in every run. */
SHARED void (*shim_look_observer)(uint64_t key);

static inline void shim_look_at_file(const char *path)
{
    if (UNLIKELY(shim_look_observer))
        shim_look_observer(base_key_of_text(0, path));
}

#endif
