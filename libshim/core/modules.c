#include "libshim/core/modules.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "libbase/hex.h"
#include "libshim/core/dynamic.h"

typedef struct {
    Word start, size;
    ModuleKind kind;
    ModuleLocks locks;
} Range;

typedef struct {
    Word address, bias;
    Range range;
    Module *module; /* may be NULL */
} Search;

static const ElfW(Phdr) * segment_at(const struct dl_phdr_info *info, Word address)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool shim_module_contains(const struct dl_phdr_info *info, Word address)
{
    return segment_at(info, address);
}

bool shim_module_name_is_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        size_t length = strlen(*prefixes);
        if (strncmp(name, *prefixes, length) == 0 &&
            !(isalpha((unsigned char)name[length - 1]) && isalpha((unsigned char)name[length])))
            return true;
    }
    return false;
}

/* Vendors name their MPI as they please, and give its helpers names such as programs give theirs.
 */
static bool is_vendors_mpi(const struct dl_phdr_info *info, const char *name)
{
    static const char *const helpers[] = {"libmpi_gtl", "libmpi_ilp64", NULL};
    return shim_module_name_is_any(name, helpers) ||
           (*name && shim_dynamic_symbol(info, "PMPI_Get_version"));
}

ModuleKind shim_module_kind_of(const struct dl_phdr_info *info)
{
    static const char *const bindings[] = {"libmpichfort",     "libmpifort",   "libmpichcxx",
                                           "libmpicxx",        "libmpi_mpifh", "libmpi_usempi",
                                           "libmpi_usempif08", "libmpi_cxx",   NULL};
    static const char *const mpi[] = {"libmpi.",     "libmpich.",   "mca_",      "libmca_",
                                      "libopen-pal", "libopen-rte", "libompi",   "libpmi",
                                      "libpmix",     "libucp",      "libucs",    "libuct",
                                      "libucm",      "libucc",      "libfabric", "libpsm",
                                      "libhwloc",    "libibverbs",  "libhcoll",  "libinfinipath",
                                      "librdmacm",   "libmlx",      "libefa",    "libcxi",
                                      "libnl-",      NULL};
    static const char *const allocators[] = {"libjemalloc", "libtcmalloc", "libmimalloc",
                                             "libtbbmalloc", NULL};
    if (shim_module_contains(info, (Word)shim_module_kind_of))
        return MODULE_MPIRR;
    const char *name = basename(info->dlpi_name);
    if (shim_module_name_is_any(name, bindings))
        return MODULE_BINDING;
    if (shim_module_name_is_any(name, allocators))
        return MODULE_ALLOCATOR;
    return shim_module_name_is_any(name, mpi) || is_vendors_mpi(info, name) ? MODULE_MPI
                                                                            : MODULE_PROGRAM;
}

static ModuleLocks locks_of(const struct dl_phdr_info *info)
{
    static const char *const runtimes[] = {
        "libomp.", "libomp-",   "libiomp5", "libopenblas", "libscipy_openblas", "libblis",
        "libmkl",  "libtbb",    "libgcc_s", "libunwind",   "libcuda",           "libcudart",
        "libnccl", "libamdhip", "libhsa-",  "libasan",     "libtsan",           "libubsan",
        "liblsan", "ld-linux",  NULL};
    static const char *const fortran[] = {"libgfortran", "libflang", "libifcore", NULL};
    static const char *const cxx[] = {"libstdc++", "libc++", NULL};
    const char *name = basename(info->dlpi_name);
    if (shim_module_name_is_any(name, runtimes) || strstr(info->dlpi_name, "/openblas"))
        return LOCKS_OF_RUNTIME;
    if (shim_module_name_is_any(name, fortran))
        return LOCKS_OF_OUTPUT;
    return shim_module_name_is_any(name, cxx) ? LOCKS_OF_CXX : LOCKS_OF_PROGRAM;
}

static void read_build_id(const struct dl_phdr_info *info, Module *module)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        Word at = info->dlpi_addr + segment->p_vaddr;
        Word end = segment->p_type == PT_NOTE ? at + segment->p_memsz : at;
        Word padding = segment->p_align == 8 ? 7 : 3;
        while (at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = shim_pointer(at);
            at = (at + sizeof *note + note->n_namesz + padding) & ~padding;
            const uint8_t *bytes = shim_pointer(at);
            at = (at + note->n_descsz + padding) & ~padding;
            if (note->n_type != NT_GNU_BUILD_ID || strcmp((const char *)(note + 1), "GNU") != 0)
                continue;
            base_hex_write(module->build_id, sizeof module->build_id, bytes, note->n_descsz);
        }
    }
}

static void describe(const struct dl_phdr_info *info, Module *module)
{
    *module = (Module){0};
    if (info->dlpi_name[0] || readlink("/proc/self/exe", module->path, sizeof module->path - 1) < 0)
        snprintf(module->path, sizeof module->path, "%s", info->dlpi_name);
    read_build_id(info, module);
}

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    Search *search = context;
    const ElfW(Phdr) *segment = segment_at(info, search->address);
    if (!segment)
        return 0;
    search->bias = info->dlpi_addr;
    search->range = (Range){info->dlpi_addr + segment->p_vaddr, segment->p_memsz,
                            shim_module_kind_of(info), locks_of(info)};
    if (search->module)
        describe(info, search->module);
    return 1;
}

bool shim_module_find(Word address, Module *module, Word *bias, ModuleKind *kind)
{
    Search search = {.address = address, .module = module};
    bool found = dl_iterate_phdr(visit, &search);
    *bias = search.bias;
    *kind = search.range.kind;
    return found;
}

void shim_module_program(Module *module)
{
    dl_iterate_phdr(visit, &(Search){.address = getauxval(AT_ENTRY), .module = module});
}

/* A thread's own cache needs no lock. */
static inline Range range_of(const void *address)
{
    static _Thread_local Range known[8];
    static _Thread_local unsigned next;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if ((Word)address - known[i].start < known[i].size)
            return known[i];
    Search search = {.address = (Word)address};
    dl_iterate_phdr(visit, &search);
    known[next++ % COUNT_OF(known)] = search.range;
    return search.range;
}

ModuleKind shim_module_kind(const void *address)
{
    return range_of(address).kind;
}

ModuleLocks shim_module_locks(const void *address)
{
    Range range = range_of(address);
    return range.kind == MODULE_PROGRAM ? range.locks : LOCKS_OF_RUNTIME;
}

bool shim_module_is_same(const void *one, const void *other)
{
    Range range = range_of(one);
    return (Word)other - range.start < range.size;
}
