#include "libshim/os/cycles.h"

#if defined(__x86_64__)

#include <emmintrin.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>

#include "libshim/core/process.h"
#include "libshim/os/clock.h"

enum { BREAKPOINT = 0xcc, JUMP_SIZE = 5 };

/* A module that has sites. */
typedef struct Seen {
    struct Seen *next;
    char *path;
    unsigned unpatched;
    const uint8_t *jump; /* one of its patches, or NULL */
    uint8_t jump_bytes[JUMP_SIZE];
} Seen;

/* The loader's lock covers this: it changes only under dl_iterate_phdr. */
static struct {
    Seen *seen;
    unsigned long long loads; /* how many the loader had made at the latest look */
    bool is_rank, has_entry;
    void (*report)(const char *module, unsigned count);
} cycles;

/* A debugger's breakpoint may hide the first byte. */
static bool may_be_site(const uint8_t *at, const uint8_t *end)
{
    return end - at >= 3 && (at[0] == 0x0f || at[0] == BREAKPOINT) &&
           (at[1] == 0x31 || (at[1] == 0x01 && at[2] == 0xf9));
}

static inline __m128i equal_bytes(const uint8_t *at, uint8_t byte)
{
    return _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8((char)byte));
}

/* A bit for each of 16 places that passes may_be_site. */
static inline unsigned sites_among(const uint8_t *at)
{
    __m128i first = equal_bytes(at, 0x0f) | equal_bytes(at, BREAKPOINT);
    __m128i rest =
        equal_bytes(at + 1, 0x31) | (equal_bytes(at + 1, 0x01) & equal_bytes(at + 2, 0xf9));
    return (unsigned)_mm_movemask_epi8(first & rest);
}

static const uint8_t *find_site(const uint8_t *start, const uint8_t *from, const uint8_t *end)
{
    (void)start;
    const uint8_t *at = from;
    while (end - at >= 18 && LIKELY(!sites_among(at)))
        at += 16;
    for (; at < end; at++)
        if (may_be_site(at, end))
            return at;
    return NULL;
}

static PatchEntry *entry_for(const uint8_t *instruction, size_t length)
{
    bool is_rdtsc = length == 2 && memcmp(instruction, "\x0f\x31", 2) == 0;
    if (!is_rdtsc && (length != 3 || memcmp(instruction, "\x0f\x01\xf9", 3) != 0))
        return NULL;
    if (!cycles.has_entry)
        shim_cycles_entry_prepare();
    cycles.has_entry = true;
    return is_rdtsc ? shim_cycles_rdtsc_entry : shim_cycles_rdtscp_entry;
}

/* Code goes on to join the count's halves, by a shift of 32, or to move both; data hardly does. */
static bool looks_like_code(const uint8_t *site, const uint8_t *end)
{
    enum {
        REACH = 24,
        MOVE = 0x89,
        FROM_EAX = 0,
        FROM_EDX = 2,
        BOTH = 1 << FROM_EAX | 1 << FROM_EDX
    };
    unsigned moved = 0;
    for (const uint8_t *at = site + 2; site[0] == 0x0f && at < site + REACH && end - at >= 4;
         at++) {
        if (may_be_site(at, end))
            break;
        if ((at[0] | 1) == 0x49 && at[1] == 0xc1 && (at[2] | 7) == 0xe7 && at[3] == 32)
            return true;
        if (at[0] == MOVE && at < site + REACH / 3)
            moved |= 1U << (at[1] >> 3 & 7);
    }
    return (moved & BOTH) == BOTH;
}

/* The name in its file, since it may have been loaded through a link. */
static const char *own_name(const struct dl_phdr_info *module)
{
    Word strings = 0;
    Word name = 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = shim_pointer(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            strings = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : strings;
            name = entry->d_tag == DT_SONAME ? entry->d_un.d_val : name;
        }
    }
    return name && shim_module_contains(module, strings + name) ? shim_pointer(strings + name)
                                                                : basename(module->dlpi_name);
}

/* Thread pools read the counter to decide when an idle thread goes to sleep. That changes no
 * result, and how often they do it depends on the timing of threads. */
static bool is_programs(const struct dl_phdr_info *module)
{
    static const char *const others[] = {
        "ld-linux",    "linux-vdso",   "libpthread.",  "libZydis.",
        "libopenblas", "libopenblasp", "libopenblaso", "libscipy_openblas",
        "libomp.",     "libomp-",      "libiomp5",     "libtbb.",
        NULL};
    const char *name = own_name(module);
    return !shim_module_name_is_any(name, others) &&
           !shim_module_contains(module, (Word)gnu_get_libc_version()) &&
           shim_module_kind_of(module) <= MODULE_BINDING;
}

/* A module that has been unloaded and loaded again has lost its patches. */
static bool is_patched(const struct dl_phdr_info *module)
{
    for (const Seen *seen = cycles.seen; seen; seen = seen->next)
        if (seen->jump && shim_module_contains(module, (Word)seen->jump) &&
            shim_module_contains(module, (Word)seen->jump + JUMP_SIZE - 1) &&
            memcmp(seen->jump + 1, seen->jump_bytes + 1, JUMP_SIZE - 1) == 0)
            return true;
    return false;
}

static Seen *seen_as(const struct dl_phdr_info *module)
{
    Module program = {0};
    shim_module_program(&program);
    const char *path = *module->dlpi_name ? module->dlpi_name : program.path;
    Seen *seen = cycles.seen;
    while (seen && strcmp(seen->path, path) != 0)
        seen = seen->next;
    if (!seen) {
        seen = base_alloc(1, sizeof *seen);
        *seen = (Seen){.next = cycles.seen, .path = base_format("%s", path)};
        cycles.seen = seen;
    }
    return seen;
}

static void patch_module(const struct dl_phdr_info *module, bool is_for_mpi)
{
    static const PatchKind kind = {find_site, entry_for, looks_like_code,
                                   .bears_breakpoints = true};
    if (!is_programs(module) || is_patched(module))
        return;
    PatchCount count = shim_patch_module(module, &kind);
    if (!count.patched && !count.refused)
        return;
    Seen *seen = seen_as(module);
    seen->jump = count.jump;
    if (count.jump)
        memcpy(seen->jump_bytes, count.jump, JUMP_SIZE);
    if (!count.refused || seen->unpatched || is_for_mpi)
        return;
    seen->unpatched = count.refused;
    if (cycles.report)
        cycles.report(seen->path, seen->unpatched);
}

typedef struct {
    bool is_certain, has_mpi;
    unsigned long long left,
        new; /* modules that are still to come, and how many of the last are new */
} Look;

static int survey(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    Look *look = context;
    look->left++;
    look->has_mpi |= strncmp(basename(module->dlpi_name), "libmpi", strlen("libmpi")) == 0 &&
                     shim_module_kind_of(module) == MODULE_MPI;
    return 0;
}

static int patch_if_new(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    Look *look = context;
    if (look->left-- <= look->new)
        patch_module(module, shim_thread.call && !look->is_certain);
    return 0;
}

/* An interpreter has a rank long before it loads MPI. */
static bool may_load_mpi(void)
{
    static const char *const wrappers[] = {
        "sh",      "bash",   "dash",   "zsh",   "ksh",   "csh",     "tcsh", "env", "srun",
        "mpiexec", "mpirun", "hydra_", "orted", "prted", "timeout", "gdb",  NULL};
    return shim_process_launchers_rank() >= 0 &&
           !shim_module_name_is_any(basename(shim_pointer(getauxval(AT_EXECFN))), wrappers);
}

/* This is called for the first module only, and keeps the list still for the walks inside it. */
static int look_at_modules(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)size;
    Look *look = context;
    look->new = first->dlpi_adds - cycles.loads;
    if (!look->new)
        return 1;
    dl_iterate_phdr(survey, look);
    cycles.is_rank = cycles.is_rank || look->is_certain || look->has_mpi || may_load_mpi();
    if (cycles.is_rank) {
        cycles.loads = first->dlpi_adds;
        dl_iterate_phdr(patch_if_new, look);
    }
    return 1;
}

/* What is done here is no question of the program's. */
static void look(bool is_certain)
{
    int saved = errno;
    bool was_in_clock = shim_thread.in_clock;
    shim_thread.in_clock = true;
    shim_patch_prepare();
    dl_iterate_phdr(look_at_modules, &(Look){.is_certain = is_certain});
    shim_thread.in_clock = was_in_clock;
    errno = saved;
}

void shim_cycles_patch_if_rank(void)
{
    if (!shim_clock_is_off &&
        (cycles.is_rank || (base_variable(VARIABLE_DIR) && !shim_process_is_descendant() &&
                            base_variable_flag(VARIABLE_CLOCKS, true))))
        look(false);
}

bool shim_cycles_patch(void)
{
    look(true);
    return true;
}

static int report_seen(struct dl_phdr_info *first, size_t size, void *report)
{
    (void)first;
    (void)size;
    cycles.report = (void (*)(const char *, unsigned))report;
    for (const Seen *seen = cycles.seen; seen; seen = seen->next)
        if (seen->unpatched)
            cycles.report(seen->path, seen->unpatched);
    return 1;
}

void shim_cycles_watch_unpatched(void (*report)(const char *module, unsigned count))
{
    dl_iterate_phdr(report_seen, (void *)report);
}

#else

void shim_cycles_patch_if_rank(void)
{
}

bool shim_cycles_patch(void)
{
    return false;
}

void shim_cycles_watch_unpatched(void (*report)(const char *module, unsigned count))
{
    (void)report;
}

#endif
