#include "libshim/patch/patch.h"

#if defined(__x86_64__)

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libshim/core/valgrind.h"
#include "libshim/patch/decoder.h"

enum { JUMP_SIZE = 5, MOST_MOVED = 8, STUB_SIZE = 512, POOL_SIZE = 64 << 10, PAGE = 4096 };
enum { BREAKPOINT = 0xcc, NOP = 0x90, LONGEST_INSTRUCTION = 15, LOOK_BACK = 40 };

/* A stub must also reach whatever data its instructions refer to. */
static const Word REACH = 1 << 30;

typedef struct {
    const struct dl_phdr_info *module;
    const PatchKind *kind;
    DecodedFunction function;
    uint8_t *pool, *out; /* where stubs are being written */
    uint8_t *code;       /* the pages of the segment, which are writable if `is_open` */
    size_t code_size;
    bool is_open;
    PatchCount count;
} Patcher;

/* Instructions from `first` up to `end` run in the stub; the jump covers the first five bytes. */
typedef struct {
    const Instruction *first, *site, *end;
} Window;

/* What a stub has before its code, for each of its sites. */
typedef struct {
    Word after_site;
    PatchBracket bracket;
} SiteData;

void shim_patch_prepare(void)
{
    shim_decoder_prepare();
}

/* Much quicker than decoding a long function. Its instructions pass through one of any 15 bytes in
 * a row, and runs from wrong starts soon fall in with them. */
static bool may_begin_instruction(const uint8_t *start, const uint8_t *place, const uint8_t *end)
{
    if (place - start < LOOK_BACK)
        return true;
    const uint8_t *from = place - LOOK_BACK;
    uint64_t reached = (1 << LONGEST_INSTRUCTION) - 1;
    for (int i = 0; i < LOOK_BACK; i++) {
        if (!(reached >> i & 1))
            continue;
        ZydisDecodedInstruction decoded;
        size_t size = (size_t)(end - from - i);
        size_t length = shim_decoder_skim(from + i, size, &decoded) ? decoded.length : 0;
        uint64_t any_length = (2 << LONGEST_INSTRUCTION) - 1;
        reached |= (from[i] == BREAKPOINT ? any_length : (uint64_t)1 << length) << i;
    }
    return reached >> LOOK_BACK & 1;
}

static bool can_move(const Instruction *instruction, const Window *window)
{
    return (instruction == window->first || !instruction->is_entered) &&
           (instruction == window->site || instruction->mobility != MOVE_FORBIDDEN) &&
           memcmp(instruction->address, instruction->bytes, instruction->length) == 0;
}

/* Sets `end`. False if a window cannot begin at `first`. */
static bool complete(const DecodedFunction *function, Window *window)
{
    const Instruction *last = function->instructions + function->count - 1;
    const uint8_t *covered = window->first->address + JUMP_SIZE;
    for (const Instruction *at = window->first; at <= last && can_move(at, window); at++) {
        window->end = at + 1;
        if (at >= window->site && at->address + at->length >= covered)
            return true;
    }
    return false;
}

/* Higher is better, and 0 is unsafe. A jump that covers one instruction alone is safe even from
 * entries that are not known, such as a breakpoint that is set later. Next to nothing jumps to just
 * after a site, whose result is used there. A site that may still run is best left in its place. */
static int merit(const Patcher *patcher, const Window *window)
{
    if (window->first->length >= JUMP_SIZE)
        return 4;
    if (window->first == window->site)
        return 2;
    if (patcher->function.has_jump_table)
        return 0;
    bool keeps_site = window->site->address - window->first->address >= JUMP_SIZE;
    return keeps_site && patcher->kind->may_decline ? 3 : 1;
}

static bool choose_window(const Patcher *patcher, const Instruction *site, Window *best)
{
    int best_merit = 0;
    for (int back = 0; back <= MIN(MOST_MOVED, site - patcher->function.instructions); back++) {
        Window window = {site - back, site, NULL};
        if (complete(&patcher->function, &window) && merit(patcher, &window) > best_merit) {
            best_merit = merit(patcher, &window);
            *best = window;
        }
    }
    return best_merit > 0;
}

static void emit(Patcher *patcher, const void *bytes, size_t size)
{
    patcher->out = mempcpy(patcher->out, bytes, size);
}

/* Sets the 32-bit distance at `field`, in an instruction that ends at `next`. */
static void aim(uint8_t *field, const uint8_t *next, Word target)
{
    int32_t distance = (int32_t)(target - (Word)next);
    memcpy(field, &distance, sizeof distance);
}

static void emit_to(Patcher *patcher, const char *opcode, Word target)
{
    emit(patcher, opcode, strlen(opcode));
    patcher->out += sizeof(int32_t);
    aim(patcher->out - sizeof(int32_t), patcher->out, target);
}

static void emit_moved(Patcher *patcher, const Instruction *instruction)
{
    uint8_t *start = patcher->out;
    if (instruction->mobility == MOVE_SHORT) {
        const char conditional[] = {0x0f, (char)(instruction->bytes[0] + 0x10), 0};
        emit_to(patcher, instruction->bytes[0] == 0xeb ? "\xe9" : conditional, instruction->target);
        return;
    }
    emit(patcher, instruction->bytes, instruction->length);
    if (instruction->mobility == MOVE_RELATIVE)
        aim(start + instruction->field, patcher->out, instruction->target);
}

static void emit_call(Patcher *patcher, const Word *after_site, PatchEntry *const *entry)
{
    emit(patcher, "\x48\x8d\x64\x24\x80", 5);             /* lea -128(%rsp), %rsp: the red zone */
    emit_to(patcher, "\xff\x35", (Word)after_site);       /* push */
    emit_to(patcher, "\xff\x15", (Word)entry);            /* call */
    emit(patcher, "\x48\x8d\xa4\x24\x88\x00\x00\x00", 8); /* lea 136(%rsp), %rsp */
}

/* The call that returns there ends in its distance to `before`, with which a bracket begins. */
const PatchBracket *shim_patch_bracket_of(const uint8_t *return_address)
{
    int32_t distance;
    memcpy(&distance, return_address - sizeof distance, sizeof distance);
    return (const PatchBracket *)(return_address + distance);
}

static void emit_site(Patcher *patcher, const Window *window, const Instruction *site,
                      const SiteData *data)
{
    emit_call(patcher, &data->after_site, &data->bracket.before);
    if (data->bracket.after) {
        emit_moved(patcher, site);
        emit_call(patcher, &data->after_site, &data->bracket.after);
    }
    if (!patcher->kind->may_decline)
        return;
    bool is_intact = site->address - window->first->address >= JUMP_SIZE;
    /* jrcxz to the site's instruction; jmp past it */
    emit(patcher, (uint8_t[]){0xe3, 2, 0xeb, is_intact ? JUMP_SIZE : site->length}, 4);
    if (is_intact)
        emit_to(patcher, "\xe9", (Word)site->address);
    else
        emit(patcher, site->bytes, site->length);
}

static void close_pool(Patcher *patcher)
{
    if (patcher->pool)
        mprotect(patcher->pool, POOL_SIZE, PROT_READ | PROT_EXEC);
    patcher->pool = NULL;
}

/* Below the module, since a program's heap grows above it. The memory is executable from the start,
 * because libc may come to use a stub while the next is being written. */
static bool has_room(Patcher *patcher)
{
    if (patcher->pool && patcher->out + STUB_SIZE <= patcher->pool + POOL_SIZE)
        return true;
    close_pool(patcher);
    Word code = (Word)patcher->code;
    for (Word below = POOL_SIZE; below < MIN(REACH, code); below += below / 2 & ~(Word)(PAGE - 1)) {
        uint8_t *pool =
            mmap(shim_pointer(code - below), POOL_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pool == MAP_FAILED)
            break;
        if ((Word)pool - code + REACH < 2 * REACH) {
            patcher->pool = patcher->out = pool;
            return true;
        }
        munmap(pool, POOL_SIZE);
    }
    return false;
}

static bool open_code(Patcher *patcher)
{
    patcher->is_open = patcher->is_open || mprotect(patcher->code, patcher->code_size,
                                                    PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
    return patcher->is_open;
}

static PatchBracket entries_of(const Patcher *patcher, const Instruction *instruction)
{
    const PatchKind *kind = patcher->kind;
    return kind->bracket_for
               ? kind->bracket_for(&patcher->function, instruction)
               : (PatchBracket){.before = kind->entry_for(instruction->bytes, instruction->length)};
}

static PatchEntry *entry_of(const Patcher *patcher, const Instruction *instruction)
{
    return entries_of(patcher, instruction).before;
}

/* A page at just this address with a jump to the stub, or false. */
static bool make_hop(Word hop, Word stub)
{
    uint8_t *page = shim_pointer(hop & ~(Word)(PAGE - 1));
    size_t size = hop % PAGE + JUMP_SIZE;
    uint8_t *got = mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (got == page) {
        uint8_t *jump = shim_pointer(hop);
        *jump = 0xe9;
        aim(jump + 1, jump + JUMP_SIZE, stub);
        if (mprotect(page, size, PROT_READ | PROT_EXEC) == 0)
            return true;
    }
    if (got != MAP_FAILED)
        munmap(got, size);
    return false;
}

/* Where the window's jump is to go: see PatchKind.bears_breakpoints. Straight to the stub if no
 * address will do, as below a program that is linked at a low one. */
static Word choose_target(Patcher *patcher, const Window *window, Word stub)
{
    uint32_t fixed = 0;
    for (const Instruction *at = window->first + 1; at < window->end; at++)
        if (at->address - window->first->address < JUMP_SIZE)
            fixed |= 0xffU << 8 * (at->address - window->first->address - 1);
    Word next = (Word)window->first->address + JUMP_SIZE;
    Word first = next - MIN(next, (Word)patcher->pool);
    for (Word tries = 0, below = first; patcher->kind->bears_breakpoints && fixed && below < REACH;
         below += (PAGE << MIN(tries / 2, 12)) + PAGE, tries++) {
        uint32_t distance = ((uint32_t)-below & ~fixed) | (0x01010101U * BREAKPOINT & fixed);
        Word hop = next + (Word)(int64_t)(int32_t)distance;
        if (hop < next && hop >= POOL_SIZE && make_hop(hop, stub))
            return hop;
    }
    return stub;
}

/* Returns the stub's address. */
static Word emit_stub(Patcher *patcher, const Window *window)
{
    patcher->out += -(Word)patcher->out % 16;
    const SiteData *data = (const SiteData *)patcher->out;
    for (const Instruction *at = window->first; at < window->end; at++)
        if (entry_of(patcher, at))
            emit(patcher, &(SiteData){(Word)at->address + at->length, entries_of(patcher, at)},
                 sizeof *data);
    Word stub = (Word)patcher->out;
    for (const Instruction *at = window->first; at < window->end; at++) {
        if (entry_of(patcher, at)) {
            emit_site(patcher, window, at, data++);
            patcher->count.patched++;
        } else {
            emit_moved(patcher, at);
        }
    }
    emit_to(patcher, "\xe9", (Word)window->end[-1].address + window->end[-1].length);
    return stub;
}

/* Returns the last instruction that has been dealt with. */
static Instruction *patch_site(Patcher *patcher, Instruction *site)
{
    Window window = {0};
    if (!choose_window(patcher, site, &window) || !has_room(patcher) || !open_code(patcher)) {
        patcher->count.refused++;
        site->mobility = MOVE_FORBIDDEN;
        return site;
    }
    Word target = choose_target(patcher, &window, emit_stub(patcher, &window));
    *window.first->address = 0xe9;
    aim(window.first->address + 1, window.first->address + JUMP_SIZE, target);
    patcher->count.jump = window.first->address;

    /* The function must still decode, for the next kind of patch. */
    const Instruction *covered = window.first;
    while (covered->address + covered->length < window.first->address + JUMP_SIZE)
        covered++;
    memset(window.first->address + JUMP_SIZE, NOP,
           (size_t)(covered->address + covered->length - window.first->address) - JUMP_SIZE);

    /* What has moved cannot move again for the next site, and the stub comes back after it. */
    for (Instruction *at = site - (site - window.first); at < window.end; at++)
        at->mobility = MOVE_FORBIDDEN;
    return site + (window.end - 1 - site);
}

static void count_if_code(Patcher *patcher, const uint8_t *place, const uint8_t *end)
{
    if (patcher->kind->looks_like_code && patcher->kind->looks_like_code(place, end))
        patcher->count.refused++;
}

/* A site that follows another closely shares its stub, unless it is forbidden to move. */
static void patch_function(Patcher *patcher)
{
    Instruction *end = patcher->function.instructions + patcher->function.count;
    for (Instruction *at = patcher->function.instructions; at < end; at++) {
        if (entry_of(patcher, at) && at->may_be_data)
            count_if_code(patcher, at->address, patcher->function.end);
        else if (entry_of(patcher, at))
            at = patch_site(patcher, at);
    }
}

static void patch_segment(Patcher *patcher, const ElfW(Phdr) * segment)
{
    const uint8_t *start = shim_pointer(patcher->module->dlpi_addr + segment->p_vaddr);
    const uint8_t *end = start + segment->p_filesz;
    patcher->code = shim_pointer((Word)start & ~(Word)(PAGE - 1));
    patcher->code_size = (size_t)(end - patcher->code);
    patcher->is_open = false;
    DecodedFunction *function = &patcher->function;
    for (const uint8_t *at = start; at < end && (at = patcher->kind->find(start, at, end));) {
        bool is_known = shim_function_find(patcher->module, at, function);
        if (is_known && patcher->kind->looks_like_code &&
            !may_begin_instruction(function->start, at, function->end)) {
            at++;
        } else if (is_known && shim_function_decode(patcher->module, function)) {
            patch_function(patcher);
            at = function->end;
        } else {
            count_if_code(patcher, at++, end);
        }
    }
    if (patcher->is_open) {
        mprotect(patcher->code, patcher->code_size, PROT_READ | PROT_EXEC);
        shim_valgrind(VALGRIND_FORGET_CODE, (Word)patcher->code, patcher->code_size);
    }
    close_pool(patcher);
}

PatchCount shim_patch_module(const struct dl_phdr_info *module, const PatchKind *kind)
{
    Patcher patcher = {.module = module, .kind = kind};
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags == (PF_R | PF_X))
            patch_segment(&patcher, &module->dlpi_phdr[i]);
    free(patcher.function.instructions);
    return patcher.count;
}

uint8_t *shim_patch_move(uint8_t *out, const Instruction *instruction)
{
    Patcher patcher = {0};
    patcher.out = out;
    emit_moved(&patcher, instruction);
    return patcher.out;
}

Word shim_patch_bear_breakpoints(const Instruction *first, const Instruction *end, uint8_t *stub)
{
    Patcher patcher = {.kind = &(PatchKind){.bears_breakpoints = true}};
    patcher.pool = stub;
    return choose_target(&patcher, &(Window){first, first, end}, (Word)stub);
}

#else

void shim_patch_prepare(void)
{
}

PatchCount shim_patch_module(const struct dl_phdr_info *module, const PatchKind *kind)
{
    (void)module;
    (void)kind;
    return (PatchCount){.refused = 1};
}

#endif
