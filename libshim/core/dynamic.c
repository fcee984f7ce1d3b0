#include "libshim/core/dynamic.h"

#include <sys/mman.h>
#include <unistd.h>

static int protection_at(const struct dl_phdr_info *info, Word page)
{
    Word page_mask = ~((Word)getpagesize() - 1);
    int protection = PROT_READ;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        Word start = info->dlpi_addr + segment->p_vaddr;
        Word end = start + segment->p_memsz;
        if (page < (start & page_mask))
            continue;
        if (segment->p_type == PT_GNU_RELRO && page < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && page < end)
            protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

void shim_dynamic_copy(const struct dl_phdr_info *info, Word *to, const Word *from, size_t count)
{
    Word page = (Word)to & ~((Word)getpagesize() - 1);
    size_t size = (Word)(to + count) - page;
    int protection = protection_at(info, page);
    if (mprotect(shim_pointer(page), size, protection | PROT_WRITE) != 0)
        return;
    /* Whole words, since another thread may be reading them. */
    for (size_t i = 0; i < count; i++)
        ((volatile Word *)to)[i] = from[i];
    mprotect(shim_pointer(page), size, protection);
}

void shim_dynamic_store(const struct dl_phdr_info *info, Word *word, Word value)
{
    shim_dynamic_copy(info, word, &value, 1);
}

Word shim_dynamic_entry(const struct dl_phdr_info *info, ElfW(Sxword) tag)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = shim_pointer(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The loader makes these addresses absolute, except in a read-only table such as the vDSO's. */
void *shim_dynamic_table(const struct dl_phdr_info *info, ElfW(Sxword) tag)
{
    Word address = shim_dynamic_entry(info, tag);
    return shim_pointer(address && address < info->dlpi_addr ? address + info->dlpi_addr : address);
}

/* The symbols that may have this name are those from *first to the last that this returns. */
static uint32_t candidates(const struct dl_phdr_info *info, const char *name, uint32_t *first)
{
    const uint32_t *table = shim_dynamic_table(info, DT_GNU_HASH);
    *first = 1;
    if (!table) {
        table = shim_dynamic_table(info, DT_HASH);
        return table ? table[1] - 1 : 0;
    }
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(Word) / sizeof *table);
    uint32_t last = buckets[hash % table[0]];
    if (last == 0)
        return 0;
    for (*first = last; !(buckets[table[0] + last - table[1]] & 1);)
        last++;
    return last;
}

ElfW(Sym) * shim_dynamic_symbol(const struct dl_phdr_info *info, const char *name)
{
    ElfW(Sym) *symbols = shim_dynamic_table(info, DT_SYMTAB);
    const char *names = shim_dynamic_table(info, DT_STRTAB);
    uint32_t i;
    for (uint32_t last = candidates(info, name, &i); i <= last; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_value &&
            strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

/* DT_GNU_HASH does not say: the last symbol ends the chain that begins last. */
size_t shim_dynamic_symbol_count(const struct dl_phdr_info *info)
{
    const uint32_t *table = shim_dynamic_table(info, DT_HASH);
    if (table)
        return table[1];
    table = shim_dynamic_table(info, DT_GNU_HASH);
    if (!table)
        return 0;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(Word) / sizeof *table);
    uint32_t last = 0;
    for (uint32_t i = 0; i < table[0]; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last == 0)
        return table[1];
    while (!(buckets[table[0] + last - table[1]] & 1))
        last++;
    return last + 1;
}

static bool table_imports(const struct dl_phdr_info *info, ElfW(Sxword) tag, ElfW(Sxword) size,
                          const char *prefix)
{
    const ElfW(Sym) *symbols = shim_dynamic_table(info, DT_SYMTAB);
    const char *names = shim_dynamic_table(info, DT_STRTAB);
    const ElfW(Rela) *relocations = shim_dynamic_table(info, tag);
    size_t count = relocations ? shim_dynamic_entry(info, size) / sizeof *relocations : 0;
    size_t length = strlen(prefix);
    for (size_t i = tag == DT_RELA ? shim_dynamic_entry(info, DT_RELACOUNT) : 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strncmp(names + symbol->st_name, prefix, length) == 0)
            return true;
    }
    return false;
}

bool shim_dynamic_imports(const struct dl_phdr_info *info, const char *prefix)
{
    return table_imports(info, DT_JMPREL, DT_PLTRELSZ, prefix) ||
           table_imports(info, DT_RELA, DT_RELASZ, prefix);
}
