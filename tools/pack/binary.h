/* What an ELF file says about the other files that it needs. Nothing is run to find out. */
#ifndef TOOLS_PACK_BINARY_H
#define TOOLS_PACK_BINARY_H

#include "tools/util/text.h"

typedef struct {
    bool is_elf, has_dwarf;
    char *build_id;         /* hexadecimal; NULL if there is none, as for the next three */
    char *soname;           /* the name that the loader knows a library by */
    char *debuglink;        /* the name of its separate debug file */
    char *altlink;          /* the path of the debug information that it shares with others */
    uint32_t debuglink_crc; /* of that separate file */
    Words needed;           /* libraries */
    Words search;           /* its RPATH or RUNPATH, with $ORIGIN filled in */
    Words split_names;      /* of its .dwo files, as the compiler gave them */
    Words split_paths;      /* the same, in full */
} BinaryFacts;

/* All is empty for a file that is not ELF. `path` is absolute. */
void pack_binary_read(BinaryFacts *facts, const char *path);
void pack_binary_free(BinaryFacts *facts);

/* A record holds only the start of a long id, so that is enough. False for an empty one. */
bool pack_binary_has_build_id(const char *path, const char *build_id);

#endif
