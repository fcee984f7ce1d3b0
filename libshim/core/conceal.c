#include "libshim/core/conceal.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/map.h"
#include "libshim/core/binding.h"
#include "libshim/core/modules.h"

static uint64_t hash_name(const char *name)
{
    return base_hash_bytes(name, strlen(name));
}

static bool is_missing(const Map *missing, const char *name)
{
    name += name[0] == 'P';
    return strncmp(name, "MPI", 3) == 0 && base_map_get(missing, hash_name(name), 0);
}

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

static void clear(const struct dl_phdr_info *info, Word *word)
{
    size_t size = (size_t)getpagesize();
    Word page = (Word)word & ~(size - 1);
    int protection = protection_at(info, page);
    if (mprotect(shim_pointer(page), size, protection | PROT_WRITE) == 0) {
        *word = 0;
        mprotect(shim_pointer(page), size, protection);
    }
}

static Word dynamic_entry(const struct dl_phdr_info *info, ElfW(Sxword) tag)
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
static void *dynamic_table(const struct dl_phdr_info *info, ElfW(Sxword) tag)
{
    Word address = dynamic_entry(info, tag);
    return shim_pointer(address && address < info->dlpi_addr ? address + info->dlpi_addr : address);
}

static int conceal_in(struct dl_phdr_info *info, size_t size, void *missing)
{
    (void)size;
    ElfW(Sym) *symbols = dynamic_table(info, DT_SYMTAB);
    const char *names = dynamic_table(info, DT_STRTAB);
    if (!symbols || !names)
        return 0;

    /* Later lookups pass over a definition whose value is 0. The preloads are linked with a
     * DT_HASH table, whose second word counts the symbols. */
    if (shim_module_contains(info, (Word)shim_conceal_missing)) {
        const uint32_t *hash = dynamic_table(info, DT_HASH);
        for (uint32_t i = 0; i < hash[1]; i++)
            if (is_missing(missing, names + symbols[i].st_name))
                clear(info, &symbols[i].st_value);
        return 0;
    }

    /* Weak references that have been resolved already. */
    const ElfW(Rela) *relocations = dynamic_table(info, DT_RELA);
    size_t count = relocations ? dynamic_entry(info, DT_RELASZ) / sizeof *relocations : 0;
    for (size_t i = dynamic_entry(info, DT_RELACOUNT); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
            is_missing(missing, names + symbol->st_name))
            clear(info, shim_pointer(info->dlpi_addr + relocations[i].r_offset));
    }
    return 0;
}

void shim_conceal_missing(void)
{
    Map missing = {0};
    for (unsigned id = 1; id < CALL_COUNT; id++)
        if (format_call_info(id)->shape != SHAPE_LOCAL && !shim_binding->real[id] &&
            !shim_binding->tools[id])
            base_map_put(&missing, hash_name(format_call_name(id)), 0)->number = 1;
    dl_iterate_phdr(conceal_in, &missing);
    base_map_clear(&missing);
}
