/* Finds mpirr's own files, such as the preloads, in an installed tree or in the build tree. */
#ifndef TOOLS_LAUNCH_INSTALLATION_H
#define TOOLS_LAUNCH_INSTALLATION_H

/* The absolute path of a file that is installed in $libdir/mpirr, or else is at `built` under the
 * top of the build tree. NULL, after a remark, if it is missing. The caller frees it. */
char *tool_installation_find(const char *installed, const char *built);

/* The same for the preload "record", "replay" or "solo". */
char *tool_installation_find_preload(const char *side);

#endif
