#include "libshim/patch/patch.h"

#if defined(__x86_64__)

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libshim/core/valgrind.h"
#include "libshim/patch/function.h"

enum { JUMP_SIZE = 5, MOST_MOVED = 8, STUB_SIZE = 256, POOL_SIZE = 64 << 10, PAGE = 4096 };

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

void shim_patch_prepare(void)
{
    shim_function_prepare();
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

/* `words` has the address after the site, and the entry's. */
static void emit_site(Patcher *patcher, const Window *window, const Word *words)
{
    const Instruction *site = window->site;
    emit(patcher, "\x48\x8d\x64\x24\x80", 5);             /* lea -128(%rsp), %rsp: the red zone */
    emit_to(patcher, "\xff\x35", (Word)&words[0]);        /* push */
    emit_to(patcher, "\xff\x15", (Word)&words[1]);        /* call */
    emit(patcher, "\x48\x8d\xa4\x24\x88\x00\x00\x00", 8); /* lea 136(%rsp), %rsp */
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

static bool patch_site(Patcher *patcher, Instruction *site, PatchEntry *entry)
{
    Window window = {0};
    if (!choose_window(patcher, site, &window) || !has_room(patcher) || !open_code(patcher))
        return false;
    patcher->out += -(Word)patcher->out % 16;
    const Word *words = (const Word *)patcher->out;
    emit(patcher, (Word[]){(Word)site->address + site->length, (Word)entry}, 2 * sizeof(Word));
    Word stub = (Word)patcher->out;
    for (const Instruction *at = window.first; at < window.end; at++)
        if (at == site)
            emit_site(patcher, &window, words);
        else
            emit_moved(patcher, at);
    emit_to(patcher, "\xe9", (Word)window.end[-1].address + window.end[-1].length);
    *window.first->address = 0xe9;
    aim(window.first->address + 1, window.first->address + JUMP_SIZE, stub);

    /* What has moved cannot move again for the next site, and the stub comes back after it. */
    for (Instruction *at = site - (site - window.first); at < window.end; at++)
        at->mobility = MOVE_FORBIDDEN;
    return true;
}

/* Another site must not move as if it were an ordinary instruction. */
static void patch_function(Patcher *patcher)
{
    Instruction *first = patcher->function.instructions;
    Instruction *end = first + patcher->function.count;
    for (Instruction *at = first; at < end; at++)
        if (patcher->kind->entry_for(at->bytes, at->length))
            at->mobility = MOVE_FORBIDDEN;
    for (Instruction *at = first; at < end; at++) {
        PatchEntry *entry = patcher->kind->entry_for(at->bytes, at->length);
        if (entry)
            ++*(patch_site(patcher, at, entry) ? &patcher->count.patched : &patcher->count.refused);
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
        if (is_known && shim_function_decode(patcher->module, function))
            patch_function(patcher);
        else
            patcher->count.uncharted++;
        at = is_known ? function->end : at + 1;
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
