#include "libshim/serial/sites.h"

#if defined(__x86_64__)

#include <stdlib.h>
#include <sys/param.h>

#include "libshim/core/modules.h"

enum { LOOP_REACH = 32, LOAD_REACH = 24, BYTES_PER_PROBE = 16 };

typedef struct {
    const struct dl_phdr_info *info;
    const SiteModule *module;
    uint8_t *code;
    size_t size;
    uint8_t *entries; /* a bit for each byte that may be jumped to from afar */
    ProbeSet *set;
    DecodedFunction function;
    Access *accesses; /* of each of its instructions, if `has_stores` */
    size_t access_capacity;
    bool has_stores;
} Finder;

static void mark_entry(Finder *finder, Word address)
{
    Word offset = address - (Word)finder->code;
    if (offset < finder->size)
        finder->entries[offset / 8] |= (uint8_t)(1 << offset % 8);
}

static bool is_entered(const Finder *finder, const Instruction *instruction)
{
    size_t offset = (size_t)(instruction->address - finder->code);
    return instruction->is_entered || finder->entries[offset / 8] >> offset % 8 & 1;
}

/* A function's cold part lies elsewhere, and jumps back into it. Chance bytes only cost a site. */
static void mark_far_jumps(Finder *finder)
{
    const uint8_t *end = finder->code + finder->size;
    for (const uint8_t *at = finder->code + 1; at + PROBE_JUMP_SIZE <= end; at++) {
        if (*at != 0xe9 && (at[-1] != 0x0f || (*at & 0xf0) != 0x80))
            continue;
        int32_t distance;
        memcpy(&distance, at + 1, sizeof distance);
        mark_entry(finder, (Word)at + PROBE_JUMP_SIZE + (Word)(int64_t)distance);
    }
}

/* A jump table has addresses, or distances from its own start. */
static void mark_table(Finder *finder, Word table, size_t width)
{
    for (Word at = table; shim_module_contains(finder->info, at) &&
                          shim_module_contains(finder->info, at + width - 1);
         at += width) {
        int32_t distance;
        Word target = 0;
        memcpy(width == sizeof target ? (void *)&target : &distance, shim_pointer(at), width);
        if (width != sizeof target)
            target = table + (Word)(int64_t)distance;
        if (target - (Word)finder->code >= finder->size)
            return;
        mark_entry(finder, target);
    }
}

static void mark_tables(Finder *finder)
{
    for (size_t i = 0; i < finder->function.count; i++) {
        const Instruction *at = &finder->function.instructions[i];
        uint32_t absolute = 0;
        if (at->length > sizeof absolute && !finder->info->dlpi_addr)
            memcpy(&absolute, at->bytes + at->length - sizeof absolute, sizeof absolute);
        Word table = at->target ? at->target : absolute;
        if (table && !at->is_branch) {
            mark_table(finder, table, sizeof(int32_t));
            mark_table(finder, table, sizeof(Word));
        }
    }
}

/* Sets `end` to follow the fewest instructions from `first` on that include the site. */
static bool complete(const Finder *finder, const Instruction *first, const Instruction *site,
                     const Instruction **end)
{
    const Instruction *limit = finder->function.instructions + finder->function.count;
    for (const Instruction *at = first; at < limit && at < first + PROBE_MOST_MOVED; at++) {
        bool is_last = at >= site && at->address + at->length >= first->address + PROBE_JUMP_SIZE;
        if ((at != first && is_entered(finder, at)) || !shim_probe_can_move(at, is_last))
            return false;
        *end = at + 1;
        if (is_last)
            return true;
    }
    return false;
}

static const Access *access_of(const Finder *finder, const Instruction *at)
{
    return &finder->accesses[at - finder->function.instructions];
}

static bool follows_load(const Finder *finder, const Instruction *store)
{
    const Instruction *all = finder->function.instructions;
    for (const Instruction *at = store; at > all && store - at < LOAD_REACH;) {
        const Access *other = access_of(finder, --at);
        if (other->kind == ACCESS_LOAD &&
            shim_operand_is_alike(&access_of(finder, store)->operand, &other->operand))
            return true;
    }
    return false;
}

static bool is_store(const Finder *finder, const Instruction *at)
{
    return finder->has_stores && access_of(finder, at)->kind > ACCESS_LOAD;
}

/* A probe has one site. If a store moves along with a loop's jump, it stands for both. */
static Site *add_window(Finder *finder, Instruction *first, const Instruction *site,
                        const Instruction *end)
{
    for (const Instruction *at = first; at < site && !is_store(finder, site); at++)
        site = is_store(finder, at) ? at : site;
    Probe *probe = shim_probe_add(finder->set, first, site, end);
    if (!probe)
        return NULL;
    Site *added = shim_site_of(probe);
    *added = (Site){.module = finder->module};
    if (is_store(finder, site)) {
        added->access = *access_of(finder, site);
        added->follows_load = added->access.kind != ACCESS_STORE || follows_load(finder, site);
    }
    for (Instruction *at = first; at < end; at++)
        at->may_be_data = true; /* so that it cannot move again */
    return added;
}

static Site *add(Finder *finder, Instruction *site)
{
    ptrdiff_t most_before = MIN(site - finder->function.instructions, PROBE_MOST_MOVED - 1);
    for (ptrdiff_t before = 0; before <= most_before; before++) {
        const Instruction *end;
        if (complete(finder, site - before, site, &end))
            return add_window(finder, site - before, site, end);
    }
    return NULL;
}

/* A loop's probe is at the jump that closes it, or else as near to that as it can be. */
static void add_loop(Finder *finder, Instruction *jump)
{
    for (Instruction *at = jump; jump - at < LOOP_REACH; at--) {
        Site *site = add(finder, at);
        if (site)
            site->is_loop = true;
        if (site || (Word)at->address <= jump->target)
            return;
    }
}

static bool closes_loop(const DecodedFunction *function, const Instruction *at)
{
    return at->is_branch && at->mobility != MOVE_FORBIDDEN && at->target <= (Word)at->address &&
           at->target >= (Word)function->start;
}

static bool sets_up_frame(const DecodedFunction *function)
{
    enum { PROLOGUE = 8 };
    for (size_t i = 0; i < MIN(function->count, PROLOGUE); i++)
        if (memcmp(function->instructions[i].bytes, "\x48\x89\xe5", 3) == 0)
            return true;
    return false;
}

static void decode_accesses(Finder *finder)
{
    const DecodedFunction *function = &finder->function;
    bool has_frame = sets_up_frame(function);
    finder->accesses =
        base_reserve(finder->accesses, &finder->access_capacity, function->count, sizeof(Access));
    for (size_t i = 0; i < function->count; i++)
        finder->accesses[i] = shim_access_decode(&function->instructions[i], has_frame);
}

static void add_function(Finder *finder)
{
    DecodedFunction *function = &finder->function;
    Instruction *end = function->instructions + function->count;
    if (finder->has_stores)
        decode_accesses(finder);
    if (function->has_jump_table)
        mark_tables(finder);
    for (Instruction *at = function->instructions; at < end; at++)
        if (closes_loop(function, at))
            add_loop(finder, at);
    for (Instruction *at = function->instructions; at < end; at++)
        if (is_store(finder, at))
            add(finder, at);
}

static bool is_code(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X);
}

bool shim_sites_add_all(const struct dl_phdr_info *info, const SiteModule *module, bool has_stores)
{
    for (const ElfW(Phdr) *it = info->dlpi_phdr; it < info->dlpi_phdr + info->dlpi_phnum; it++) {
        if (!is_code(it))
            continue;
        Finder finder = {info, module, shim_pointer(info->dlpi_addr + it->p_vaddr), it->p_filesz,
                         .entries = NULL};
        finder.set =
            shim_probes_open(finder.code, finder.size, finder.size / BYTES_PER_PROBE + 1, false);
        if (!finder.set)
            return false;
        finder.entries = base_alloc(finder.size / 8 + 1, 1);
        finder.has_stores = has_stores;
        mark_far_jumps(&finder);
        DecodedFunction *function = &finder.function;
        const uint8_t *start;
        for (size_t i = 0; (start = shim_function_start(info, i)); i++)
            if (shim_function_find(info, start, function) && start >= finder.code &&
                function->end <= finder.code + finder.size && shim_function_decode(info, function))
                add_function(&finder);
        shim_probes_close(finder.set);
        free(function->instructions);
        free(finder.accesses);
        free(finder.entries);
    }
    return true;
}

static Probe *add_recorded(Finder *finder, const TurnSite *recorded)
{
    DecodedFunction *function = &finder->function;
    function->start = shim_pointer(finder->module->bias + recorded->start);
    function->end = function->start + recorded->size;
    if (function->start < finder->code || recorded->size < PROBE_JUMP_SIZE ||
        function->end > finder->code + finder->size ||
        !shim_function_decode(finder->info, function) || function->count > PROBE_MOST_MOVED)
        return NULL;
    const Instruction *end = function->instructions + function->count;
    const Instruction *site = NULL;
    for (const Instruction *at = function->instructions; at < end; at++) {
        if (!shim_probe_can_move(at, at + 1 == end))
            return NULL;
        site = at->address == function->start + recorded->site ? at : site;
    }
    Probe *probe = site ? shim_probe_add(finder->set, function->instructions, site, end) : NULL;
    if (!probe)
        return NULL;
    probe->left = UINT64_MAX;
    *shim_site_of(probe) = (Site){finder->module, .number = (uint32_t)recorded->number};
    if (recorded->is_split)
        shim_site_of(probe)->access = shim_access_decode(site, false);
    return probe;
}

void shim_sites_add_recorded(const struct dl_phdr_info *info, const SiteModule *module,
                             const TurnSite *sites, size_t count, Probe **probes)
{
    size_t own = 0;
    for (size_t i = 0; i < count; i++)
        own += sites[i].module == module->key;
    for (const ElfW(Phdr) *it = info->dlpi_phdr; it < info->dlpi_phdr + info->dlpi_phnum; it++) {
        Finder finder = {info, module, shim_pointer(info->dlpi_addr + it->p_vaddr), it->p_filesz,
                         .entries = NULL};
        if (!own || !is_code(it) ||
            !(finder.set = shim_probes_open(finder.code, finder.size, own, true)))
            continue;
        for (size_t i = 0; i < count; i++) {
            Probe *probe = sites[i].module == module->key ? add_recorded(&finder, &sites[i]) : NULL;
            probes[i] = probe ? probe : probes[i];
        }
        shim_probes_close(finder.set);
        free(finder.function.instructions);
    }
}

#else

bool shim_sites_add_all(const struct dl_phdr_info *info, const SiteModule *module, bool has_stores)
{
    (void)info;
    (void)module;
    (void)has_stores;
    return false;
}

void shim_sites_add_recorded(const struct dl_phdr_info *info, const SiteModule *module,
                             const TurnSite *sites, size_t count, Probe **probes)
{
    (void)info;
    (void)module;
    (void)sites;
    (void)count;
    (void)probes;
}

#endif
