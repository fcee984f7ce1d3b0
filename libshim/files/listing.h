/* Lists a folder of the private tree, whose names may be in any of the layers. */
#ifndef LIBSHIM_FILES_LISTING_H
#define LIBSHIM_FILES_LISTING_H

#include <dirent.h>

#include "libshim/files/place.h"

/* What the name of a copy begins with until it is whole. */
#define DRAFT_PREFIX ".mpirr-copy-"

/* Stops, and returns false, when `visit` does. "." and ".." are visited too. */
bool shim_listing_walk(const Place *folder,
                       bool (*visit)(const struct dirent64 *entry, void *context), void *context);

/* As getdents64, for a descriptor that is open on any layer of the folder. */
long shim_listing_read(const Place *folder, int fd, void *buffer, size_t size);

#endif
