/* The mutable state of libshim/files.
 *
 * Who: start.c and the side fill it in as the process starts. After that only the tables change,
 * and they need no lock.
 *
 * Shared with the outside: the private tree itself, which a forked copy goes on using.
 */
#ifndef LIBSHIM_FILES_STATE_H
#define LIBSHIM_FILES_STATE_H

#include "libbase/table.h"
#include "libcontrol/tree.h"
#include "libshim/core/call.h"

typedef struct {
    Tree tree;
    bool keeps;         /* a side: files are noted in a record */
    bool is_supervised; /* the command has made the tree, and prints its problems */
    bool is_alone;      /* a side: no other rank is going to make or remove a file */
    bool is_rebuilt;    /* a side: the program is not the recorded one */
    bool is_debugged;   /* some rank may be stopped for any length of time */
    bool is_guarded;    /* guard.c */

    const char *start_dir, *temporary_dir;
    const char *record_dirs[2];                 /* in which some names are mpirr's own */
    const char *real_paths[16];                 /* mpirr's own altogether; NULL ends them */
    const char *preload_setting, *tree_setting; /* NAME=VALUE, for a child that would lack them */
    Word loader_start, loader_size;             /* of its code */

    Table real_folders; /* place.c: paths that are known to be folders, and not links */
    Table listings;     /* listing.c: by descriptor */
} ShimFiles;

SHARED ShimFiles shim_files;

static inline bool shim_files_are_private(void)
{
    return shim_files.tree.root[0];
}

/* Gives a reason why this replay is not faithful. */
void shim_files_report(const char *format, ...) PRINTF_LIKE(1);

#endif
