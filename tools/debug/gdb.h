/* Runs gdb on the user's terminal, and answers the commands that mpirr.py adds to it.
 *
 * They speak over a socket that gdb inherits: a JSON object a line, and one in reply.
 */
#ifndef TOOLS_DEBUG_GDB_H
#define TOOLS_DEBUG_GDB_H

#include "tools/debug/session.h"
#include "tools/util/text.h"

/* `arguments` end with NULL, or are NULL. Returns gdb's exit status. */
int debug_gdb_run(Session *session, const char *gdb, char *const *arguments);

/* Adds the options that lead gdb to an open pack's libraries and debug information, if any. */
void debug_gdb_add_pack_settings(Words *words);

#endif
