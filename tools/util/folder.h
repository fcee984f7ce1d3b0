/* The folders that subcommands make for records and for their own work. */
#ifndef TOOLS_UTIL_FOLDER_H
#define TOOLS_UTIL_FOLDER_H

#include <stdbool.h>

/* Makes mpirr-N in `parent`, or here if that is NULL, with a number above all in use, so that the
 * highest is always the latest. The caller frees the name. NULL, after a remark, on an error. */
char *tool_folder_make_numbered(const char *parent);

/* False too for what cannot be read as a folder. */
bool tool_folder_is_empty(const char *path);

/* Removes a folder with all that is in it, and follows no link. */
void tool_folder_remove(const char *path);

/* $TMPDIR if that is absolute, or else /tmp. */
const char *tool_folder_temporary(void);

#endif
