/* Many systems set DEBUGINFOD_URLS for every user. libdw and gdb then tell that server the build id
 * of each program that lacks debug information, and wait for it for minutes. So they see the
 * variable only under MPIRR_DEBUGINFOD=1. The job always does.
 */
#ifndef TOOLS_UTIL_DEBUGINFOD_H
#define TOOLS_UTIL_DEBUGINFOD_H

#include <elfutils/libdwfl.h>

/* In place of dwfl_standard_find_debuginfo. It says when it asks a server. */
int tool_debuginfod_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word crc, char **found);

/* For a process that is about to become gdb. */
void tool_debuginfod_hide(void);

#endif
