/* Which modules hold the program's code.
 *
 * The others are left alone because how far their loops run is not the program's doing, as in
 * malloc or a thread pool; because they hold locks of their own; or because MPI's threads run them.
 */
#include <stdlib.h>

#include "libbase/table.h"
#include "libshim/core/dynamic.h"
#include "libshim/core/modules.h"
#include "libshim/serial/sites.h"

typedef struct {
    struct dl_phdr_info info;
    const char *name;
    bool serves_mpi;
} Loaded;

typedef struct {
    Loaded *items;
    size_t count, capacity;
    unsigned long long loads;
} LoadedList;

/* The loader's lock, or the start of the first thread, keeps others out. */
static struct {
    unsigned long long loads; /* how many the loader had made at the latest look */
} modules;

/* The name in its file, since it may have been loaded through a link. */
static const char *name_of(const struct dl_phdr_info *info)
{
    const char *strings = shim_dynamic_table(info, DT_STRTAB);
    Word name = shim_dynamic_entry(info, DT_SONAME);
    return strings && name ? strings + name : basename(info->dlpi_name);
}

extern int PyGILState_Check(void) __attribute__((weak, visibility("default")));

/* Python runs one of its threads at a time by itself, and in a recorded order. */
bool shim_sites_is_runtime(const void *address)
{
    return shim_module_locks(address) == LOCKS_OF_RUNTIME ||
           (PyGILState_Check && shim_module_is_same(address, (const void *)PyGILState_Check));
}

bool shim_sites_is_interpreted(void)
{
    return PyGILState_Check;
}

static bool is_runtime(const struct dl_phdr_info *info)
{
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X)
            return shim_sites_is_runtime(
                shim_pointer(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr));
    return true;
}

static bool is_systems(const char *name)
{
    static const char *const names[] = {
        "linux-vdso",  "libc.",       "libm.",   "libmvec.",  "libpthread.", "libdl.",
        "librt.",      "libstdc++",   "libc++",  "libgcc_s",  "libgfortran", "libquadmath",
        "libatomic",   "libZydis",    "libz.",   "libunwind", "liblzma",     "libgomp",
        "libopenblas", "libclang_rt", "libnss_", NULL};
    return shim_module_name_is_any(name, names);
}

static int list_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    LoadedList *list = context;
    list->loads = info->dlpi_adds;
    list->items = base_reserve(list->items, &list->capacity, list->count + 1, sizeof(Loaded));
    list->items[list->count++] = (Loaded){*info, name_of(info), false};
    return 0;
}

static void mark_for_mpi(LoadedList *list, Loaded *module)
{
    if (module->serves_mpi)
        return;
    module->serves_mpi = true;
    const struct dl_phdr_info *info = &module->info;
    const char *strings = shim_dynamic_table(info, DT_STRTAB);
    for (int i = 0; i < info->dlpi_phnum && strings; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = shim_pointer(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            for (size_t j = 0; entry->d_tag == DT_NEEDED && j < list->count; j++)
                if (strcmp(list->items[j].name, strings + entry->d_un.d_val) == 0)
                    mark_for_mpi(list, &list->items[j]);
    }
}

static uint64_t key_of(const Loaded *loaded)
{
    Module module = {0};
    Word bias;
    ModuleKind kind;
    shim_module_find((Word)loaded->info.dlpi_phdr, &module, &bias, &kind);
    return base_key_of_text(0, *module.build_id ? module.build_id : loaded->name);
}

void shim_sites_visit_new_modules(void (*add)(const struct dl_phdr_info *, const SiteModule *))
{
    LoadedList list = {0};
    dl_iterate_phdr(list_module, &list);
    unsigned long long new = list.loads - modules.loads;
    modules.loads = list.loads;
    for (size_t i = 0; i < list.count && new; i++)
        if (shim_module_kind_of(&list.items[i].info) == MODULE_MPI)
            mark_for_mpi(&list, &list.items[i]);
    for (size_t i = new < list.count ? list.count - new : 0; i < list.count; i++) {
        const Loaded *it = &list.items[i];
        if (it->serves_mpi || is_systems(it->name) || is_runtime(&it->info))
            continue;
        SiteModule *module = base_alloc(1, sizeof *module);
        *module = (SiteModule){it->info.dlpi_addr, key_of(it)};
        add(&it->info, module);
    }
    free(list.items);
}
