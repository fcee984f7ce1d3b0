/* Opens a pack: the archive that carries a record, with its software and inputs, to a machine that
 * has none of the original paths. docs/format.md specifies it, and tools/pack makes it.
 *
 * A pack comes from somebody else. It is unpacked in a scratch folder that goes when this process
 * does, and only plain files with plain names come out of it. Its first entry states how much
 * follows, so one that is too large is refused before anything is written.
 *
 * The record inside restores its software into the private tree like any input. But the loader, gdb
 * and libdw look at real paths, so each such file also gets names in the pack's software folder:
 *
 *     root/ORIGINAL-PATH     for symbols
 *     lib/NAME               for the loader, by the name that it asks for
 *     debug/                 for debug information, by build id or by name
 */
#ifndef TOOLS_UTIL_UNPACK_H
#define TOOLS_UTIL_UNPACK_H

#include <stdbool.h>
#include <stdint.h>

#define PACK_HEAD "mpirr-pack"
#define PACK_HEAD_FORMAT "format 1\nentries %llu\nbytes %llu\n"
#define PACK_RECORD "record"
#define PACK_NAMES "names"

enum { PACK_MAX_ENTRIES = 1000000 };
#define PACK_MAX_BYTES (UINT64_C(256) << 30)

bool tool_pack_is_named(const char *path);

/* Into an empty folder. False after a remark. */
bool tool_pack_unpack(const char *path, const char *folder);

/* The folder of the record inside, valid until the close. NULL after a remark. */
char *tool_pack_open(const char *path);
void tool_pack_close_all(void);

/* The software folder of the first open pack, or NULL if there is none. */
const char *tool_pack_software(void);

/* An open pack's copy of a program or library, or else `path`. The caller frees it. */
char *tool_pack_locate(const char *path);

#endif
