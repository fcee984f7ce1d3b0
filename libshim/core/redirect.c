#include "libshim/core/redirect.h"

#include <dlfcn.h>
#include <stdio.h>

#include "libbase/map.h"
#include "libbase/table.h"
#include "libshim/core/conceal.h"
#include "libshim/core/dynamic.h"
#include "libshim/core/modules.h"

typedef struct dl_phdr_info Loaded;

/* The loader's lock covers this. */
static struct {
    Loaded self;
    Map originals;            /* the MPI library's functions, by the hash of their names */
    unsigned long long loads; /* how many modules had been loaded at the latest look */
    bool has_mpi;
} redirect;

static Word own_definition(const char *name)
{
    const ElfW(Sym) *symbol = shim_dynamic_symbol(&redirect.self, name);
    return symbol ? redirect.self.dlpi_addr + symbol->st_value : 0;
}

/* The library's MPI_X passes through no other PMPI tool, and such a tool may be what calls it. So
 * both of its names lead to PMPI_X. */
static Word entry_point(const char *name)
{
    char profiled[96];
    snprintf(profiled, sizeof profiled, "P%s", name + (name[0] == 'P'));
    return own_definition(profiled);
}

static bool is_mpi_name(const char *name)
{
    return strncmp(name + (name[0] == 'P'), "MPI", 3) == 0;
}

static void rebind_table(const Loaded *module, ElfW(Sxword) table, ElfW(Sxword) size,
                         Rebind *rebind, bool has_own)
{
    const ElfW(Sym) *symbols = shim_dynamic_table(module, DT_SYMTAB);
    const char *names = shim_dynamic_table(module, DT_STRTAB);
    const ElfW(Rela) *relocations = shim_dynamic_table(module, table);
    size_t count = relocations ? shim_dynamic_entry(module, size) / sizeof *relocations : 0;
    for (size_t i = table == DT_RELA ? shim_dynamic_entry(module, DT_RELACOUNT) : 0; i < count;
         i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if ((symbol->st_shndx != SHN_UNDEF && !has_own) || !symbol->st_name ||
            relocations[i].r_addend)
            continue;
        Word *slot = shim_pointer(module->dlpi_addr + relocations[i].r_offset);
        Word wanted = rebind(names + symbol->st_name, *slot);
        if (wanted != *slot)
            shim_dynamic_store(module, slot, wanted);
    }
}

void shim_redirect_rebind(const Loaded *module, Rebind *rebind, bool has_own)
{
    rebind_table(module, DT_RELA, DT_RELASZ, rebind, has_own);
    rebind_table(module, DT_JMPREL, DT_PLTRELSZ, rebind, has_own);
}

static Word rebind_mpi(const char *name, Word bound)
{
    bool is_direct = bound && is_mpi_name(name) &&
                     bound == (Word)base_map_get(&redirect.originals, base_key_of_text(0, name), 0);
    return is_direct ? entry_point(name) : bound;
}

/* What the global search gives, if that is the preload's. */
static Word rebind_hook(const char *name, Word bound)
{
    Word own = is_mpi_name(name) ? 0 : own_definition(name);
    return own && own != bound && (Word)dlsym(RTLD_DEFAULT, name) == own ? own : bound;
}

static int rebind_mpi_in(Loaded *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    shim_redirect_rebind(module, rebind_mpi, false);
    return 0;
}

/* The preloads are linked with a DT_HASH table, whose second word counts the symbols. */
static void redirect_symbols(const Loaded *library)
{
    const ElfW(Sym) *own = shim_dynamic_table(&redirect.self, DT_SYMTAB);
    const char *names = shim_dynamic_table(&redirect.self, DT_STRTAB);
    const uint32_t *hash = shim_dynamic_table(&redirect.self, DT_HASH);
    for (uint32_t i = 0; i < hash[1]; i++) {
        const char *name = names + own[i].st_name;
        ElfW(Sym) *symbol = is_mpi_name(name) ? shim_dynamic_symbol(library, name) : NULL;
        Word entry = symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? entry_point(name) : 0;
        if (!entry)
            continue;
        base_map_put(&redirect.originals, base_key_of_text(0, name), 0)->pointer =
            shim_pointer(library->dlpi_addr + symbol->st_value);
        shim_dynamic_store(library, &symbol->st_value, entry - library->dlpi_addr);
    }
}

/* As in bind.c, the MPI library is the first with PMPI_Get_version. */
static int redirect_if_mpi(Loaded *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!shim_dynamic_symbol(module, "PMPI_Get_version"))
        return 0;
    const ElfW(Sym) *init = shim_dynamic_symbol(module, "PMPI_Init");
    if (*module->dlpi_name && init &&
        module->dlpi_addr + init->st_value != entry_point("PMPI_Init")) {
        redirect_symbols(module);
        dl_iterate_phdr(rebind_mpi_in, NULL);
    }
    return 1;
}

static int find_module(Loaded *module, size_t size, void *context)
{
    (void)size;
    Loaded *found = context;
    if (!shim_module_contains(module, found->dlpi_addr))
        return 0;
    *found = (Loaded){.dlpi_addr = module->dlpi_addr,
                      .dlpi_phdr = module->dlpi_phdr,
                      .dlpi_phnum = module->dlpi_phnum,
                      .dlpi_adds = module->dlpi_adds};
    return 1;
}

static Loaded module_at(Word address)
{
    Loaded found = {.dlpi_addr = address};
    dl_iterate_phdr(find_module, &found);
    return found;
}

/* The modules that the process starts with all use the global search. */
void shim_redirect_update(const void *starting)
{
    if (!redirect.self.dlpi_phdr)
        redirect.self = module_at((Word)shim_redirect_update);
    Loaded module = module_at((Word)starting);
    if (module.dlpi_adds != redirect.loads) {
        redirect.loads = module.dlpi_adds;
        redirect.has_mpi = dl_iterate_phdr(redirect_if_mpi, NULL);
    }
    if (!redirect.has_mpi && module.dlpi_phdr)
        shim_conceal_from(&module);
    if (module.dlpi_adds > redirect.self.dlpi_adds && shim_module_kind(starting) == MODULE_PROGRAM)
        shim_redirect_rebind(&module, rebind_hook, false);
}

void *shim_redirect_original(const char *name, void *found)
{
    bool is_redirected = found && shim_module_contains(&redirect.self, (Word)found);
    return is_redirected ? base_map_get(&redirect.originals, base_key_of_text(0, name), 0) : found;
}
