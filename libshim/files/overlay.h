/* Carries out a call inside the private tree. Whatever it changes is first copied up into the
 * written layer, and what it removes from a lower layer is hidden by a mark. */
#ifndef LIBSHIM_FILES_OVERLAY_H
#define LIBSHIM_FILES_OVERLAY_H

#include "libshim/files/files.h"

/* Returns the result. The call's arguments stay as they were. */
long shim_overlay_make(const FileCall *call);

/* Makes a file or a folder with this state in the written layer. Its contents come from `source`;
 * if there is none, it is a placeholder. Returns 0 or a negated errno. */
long shim_overlay_put(const char *path, const FileState *state, const char *source);

/* Makes the call with `path` in place of its first path. */
long shim_overlay_make_at(const FileCall *call, const char *path);

#endif
