/* Tells from a path whose file it is. */
#ifndef LIBSHIM_FILES_OWNER_H
#define LIBSHIM_FILES_OWNER_H

#include <stdbool.h>

typedef enum {
    OWNER_USER,     /* kept, answered from the record, and redirected */
    OWNER_SOFTWARE, /* the system or an installed package: identified, and redirected */
    OWNER_MACHINE,  /* the kernel, MPI or mpirr: left real */
} FileOwner;

/* The path has no links or dots in it. */
FileOwner shim_owner_of(const char *path);

/* Whether the path leads through lib/python3.12, site-packages or the like. */
bool shim_owner_is_python(const char *path);

/* By a path as it is spelt: whether it is one of mpirr's own, or in /proc, /sys or /dev. */
bool shim_owner_is_mpirr(const char *text);
bool shim_owner_is_kernel(const char *text);

#endif
