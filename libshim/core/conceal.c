#include "libshim/core/conceal.h"

#include <dlfcn.h>

#include "libbase/map.h"
#include "libbase/table.h"
#include "libshim/core/binding.h"
#include "libshim/core/dynamic.h"
#include "libshim/core/modules.h"

static bool is_missing(const Map *missing, const char *name)
{
    name += name[0] == 'P';
    return strncmp(name, "MPI", 3) == 0 && base_map_get(missing, base_key_of_text(0, name), 0);
}

static void clear_weak_references(const struct dl_phdr_info *info,
                                  bool (*is_lacking)(const Map *, const char *), const Map *missing)
{
    const ElfW(Sym) *symbols = shim_dynamic_table(info, DT_SYMTAB);
    const char *names = shim_dynamic_table(info, DT_STRTAB);
    const ElfW(Rela) *relocations = shim_dynamic_table(info, DT_RELA);
    size_t count = relocations ? shim_dynamic_entry(info, DT_RELASZ) / sizeof *relocations : 0;
    for (size_t i = shim_dynamic_entry(info, DT_RELACOUNT); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
            is_lacking(missing, names + symbol->st_name))
            shim_dynamic_store(info, shim_pointer(info->dlpi_addr + relocations[i].r_offset), 0);
    }
}

static bool is_only_ours(const Map *unused, const char *name)
{
    (void)unused;
    if (strncmp(name + (name[0] == 'P'), "MPI", 3) != 0 || dlsym(RTLD_NEXT, name))
        return false;
    dlerror();
    return true;
}

void shim_conceal_from(const struct dl_phdr_info *module)
{
    clear_weak_references(module, is_only_ours, NULL);
}

static int conceal_in(struct dl_phdr_info *info, size_t size, void *missing)
{
    (void)size;
    ElfW(Sym) *symbols = shim_dynamic_table(info, DT_SYMTAB);
    const char *names = shim_dynamic_table(info, DT_STRTAB);
    if (!symbols || !names)
        return 0;

    /* Later lookups pass over a definition whose value is 0. The preloads are linked with a
     * DT_HASH table, whose second word counts the symbols. */
    if (shim_module_contains(info, (Word)shim_conceal_missing)) {
        const uint32_t *hash = shim_dynamic_table(info, DT_HASH);
        for (uint32_t i = 0; i < hash[1]; i++)
            if (is_missing(missing, names + symbols[i].st_name))
                shim_dynamic_store(info, &symbols[i].st_value, 0);
        return 0;
    }

    clear_weak_references(info, is_missing, missing);
    return 0;
}

void shim_conceal_missing(void)
{
    Map missing = {0};
    for (unsigned id = 1; id < CALL_COUNT; id++)
        if (format_call_is_interposed(id) && !shim_binding->real[id] && !shim_binding->tools[id])
            base_map_put(&missing, base_key_of_text(0, format_call_name(id)), 0)->number = 1;
    dl_iterate_phdr(conceal_in, &missing);
    base_map_clear(&missing);
}
