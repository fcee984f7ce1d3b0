/* Reads and edits the tables by which the loader links a loaded module. */
#ifndef LIBSHIM_CORE_DYNAMIC_H
#define LIBSHIM_CORE_DYNAMIC_H

#include <link.h>

#include "libshim/core/call.h"

/* The number, or the table, that has this DT_ tag. 0 or NULL if there is none. */
Word shim_dynamic_entry(const struct dl_phdr_info *info, ElfW(Sxword) tag);
void *shim_dynamic_table(const struct dl_phdr_info *info, ElfW(Sxword) tag);

/* The module's own definition of a name, or NULL. */
ElfW(Sym) * shim_dynamic_symbol(const struct dl_phdr_info *info, const char *name);

/* How many entries its DT_SYMTAB has. */
size_t shim_dynamic_symbol_count(const struct dl_phdr_info *info);

/* Whether it needs from another module a name that begins so. */
bool shim_dynamic_imports(const struct dl_phdr_info *info, const char *prefix);

/* These change a word, or some words of one segment, even if they are read-only. */
void shim_dynamic_store(const struct dl_phdr_info *info, Word *word, Word value);
void shim_dynamic_copy(const struct dl_phdr_info *info, Word *to, const Word *from, size_t count);

#endif
