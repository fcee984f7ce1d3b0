#include "libshim/openmp/runtime.h"

#if defined(__x86_64__)

#include <stdlib.h>
#include <sys/mman.h>

#include "libbase/map.h"
#include "libbase/table.h"
#include "libshim/core/dynamic.h"
#include "libshim/core/modules.h"
#include "libshim/core/redirect.h"
#include "libshim/core/thread.h"
#include "libshim/openmp/atomics.h"
#include "libshim/openmp/team.h"
#include "libshim/patch/patch.h"

typedef struct dl_phdr_info Loaded;

typedef struct {
    const char *name, *roles;
    Word (*handler)(OpenmpCall *call);
} Row;

static const Row rows[OPENMP_COUNT] = {
#define OPENMP(name, handler, roles) {#name, roles, shim_openmp_on_##handler},
#define USES(name) {#name, "", NULL},
#include "libshim/openmp/calls.def"
};

typedef struct {
    uint8_t code[16];
    OpenmpSymbol symbol;
} Thunk;

/* The loader's lock covers this. */
static struct {
    unsigned long long loads; /* how many the loader had made at the latest look */
    unsigned left, fresh;     /* modules that a walk has yet to see, and how many of them are new */

    /* Of the runtime that is being hooked. */
    const Loaded *module;
    Map thunks;    /* by the hash of a name, and the function's address */
    Map functions; /* by the hash of a name */
} runtimes;

/* A tool that wraps the runtime's functions has no use for the last. */
static bool is_new_runtime(const Loaded *module)
{
    const ElfW(Sym) *barrier = shim_dynamic_symbol(module, "GOMP_barrier");
    return barrier && shim_module_contains(module, module->dlpi_addr + barrier->st_value) &&
           shim_dynamic_symbol(module, "omp_get_thread_num") &&
           shim_dynamic_symbol(module, "omp_get_wtick");
}

/* False if calls of this function are left alone. */
static bool describe(OpenmpSymbol *symbol, const char *name, const Map *ids, Runtime *runtime)
{
    const Row *row = base_map_get(ids, base_key_of_text(0, name), 0);
    if (row) {
        symbol->id = (OpenmpId)(row - rows);
        symbol->entry = shim_openmp_entry;
        symbol->handler = row->handler;
        symbol->roles = row->roles;
        runtime->real[symbol->id] = symbol->real;
    } else if (strstr(name, "__kmpc_atomic_") == name && strcmp(name, "__kmpc_atomic_end") != 0) {
        /* Where a complex result goes may come before the operand's address. */
        symbol->entry = shim_openmp_atomic_entry;
        symbol->handler = shim_openmp_on_atomic;
        symbol->roles = strstr(name, "cmplx") ? "" : "..o";
    }
    return symbol->handler;
}

static Word rebind(const char *name, Word bound)
{
    if (!shim_module_contains(runtimes.module, bound))
        return bound;
    const Thunk *thunk = base_map_get(&runtimes.thunks, base_key_of_text(0, name), bound);
    return thunk ? (Word)thunk : bound;
}

static Word rebind_own(const char *name, Word bound)
{
    if (strcmp(name, "pthread_create") == 0)
        return (Word)shim_openmp_create_worker;
    Word own = (Word)base_map_get(&runtimes.functions, base_key_of_text(0, name), 0);
    return own ? own : bound;
}

static int rebind_in(Loaded *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool is_runtime = module->dlpi_phdr == runtimes.module->dlpi_phdr;
    shim_redirect_rebind(module, is_runtime ? rebind_own : rebind, is_runtime);
    return 0;
}

static void hook(const Loaded *module)
{
    /* lea symbol(%rip), %r11; jmp *(%r11) */
    static const Thunk pattern = {{0x4c, 0x8d, 0x1d, 9, 0, 0, 0, 0x41, 0xff, 0x23}, {0}};
    ElfW(Sym) *symbols = shim_dynamic_table(module, DT_SYMTAB);
    const char *names = shim_dynamic_table(module, DT_STRTAB);
    size_t count = shim_dynamic_symbol_count(module);
    Runtime *runtime = base_alloc(1, sizeof *runtime);
    Map ids = {0};
    for (const Row *row = rows; row < rows + OPENMP_COUNT; row++)
        base_map_put(&ids, base_key_of_text(0, row->name), 0)->pointer = (void *)row;

    Thunk *thunks = base_pages(count * sizeof *thunks);
    Thunk *end = thunks;
    ElfW(Sym) *edited = base_alloc(count, sizeof *edited);
    memcpy(edited, symbols, count * sizeof *edited);
    for (ElfW(Sym) *at = edited; at < edited + count; at++) {
        const char *name = names + at->st_name;
        OpenmpSymbol symbol = {.real = shim_pointer(module->dlpi_addr + at->st_value),
                               .runtime = runtime};
        if (at->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(at->st_info) != STT_FUNC ||
            !describe(&symbol, name, &ids, runtime))
            continue;
        *end = pattern;
        end->symbol = symbol;
        base_map_put(&runtimes.thunks, base_key_of_text(0, name), (Word)symbol.real)->pointer = end;
        base_map_put(&runtimes.functions, base_key_of_text(0, name), 0)->pointer = symbol.real;
        at->st_value = (Word)end++ - module->dlpi_addr;
    }
    if (mprotect(thunks, count * sizeof *thunks, PROT_READ | PROT_EXEC) == 0) {
        runtimes.module = module;
        shim_dynamic_copy(module, (Word *)symbols, (const Word *)edited,
                          count * sizeof *edited / sizeof(Word));
        dl_iterate_phdr(rebind_in, NULL);
    } else {
        base_remark("warning: the system forbids new code, so the schedules and locks of %s are "
                    "not reproduced",
                    module->dlpi_name);
    }
    free(edited);
    base_map_clear(&ids);
    base_map_clear(&runtimes.thunks);
    base_map_clear(&runtimes.functions);
}

static int hook_if_runtime(Loaded *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    runtimes.left++;
    if (shim_dynamic_table(module, DT_SYMTAB) && is_new_runtime(module)) {
        hook(module);
        shim.openmp_code = (Word)shim_openmp_entry;
        shim.openmp_code_size = (Word)shim_openmp_code_end - shim.openmp_code;
    }
    return 0;
}

static int patch_if_user(Loaded *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (runtimes.left-- <= runtimes.fresh && shim_module_kind_of(module) == MODULE_PROGRAM &&
        (shim_dynamic_imports(module, "GOMP_") || shim_dynamic_imports(module, "__kmpc_")))
        shim_openmp_patch_atomics(module);
    return 0;
}

/* This is called for the first module only, and keeps the list still for the walks inside it. */
static int look_at_modules(Loaded *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    runtimes.fresh = (unsigned)(first->dlpi_adds - runtimes.loads);
    runtimes.loads = first->dlpi_adds;
    runtimes.left = 0;
    if (runtimes.fresh)
        dl_iterate_phdr(hook_if_runtime, NULL);
    if (runtimes.fresh && shim.openmp_code)
        dl_iterate_phdr(patch_if_user, NULL);
    return 1;
}

/* What is done here is no question of the program's. */
void shim_openmp_update(void)
{
    bool was_in_clock = shim_thread.in_clock;
    shim_thread.in_clock = true;
    shim_patch_prepare();
    dl_iterate_phdr(look_at_modules, NULL);
    shim_thread.in_clock = was_in_clock;
}

#else

void shim_openmp_update(void)
{
}

#endif
