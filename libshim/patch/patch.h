/* Diverts single instructions of a loaded module to mpirr.
 *
 * Some things that a rank depends on are not calls that a preload can stand in for: libc opens
 * files from inside fopen, and a program reads the cycle counter with one instruction. Such a site
 * is shorter than a jump, so a few instructions next to it move into a stub, and a jump to the stub
 * takes their place:
 *
 *     mov $257, %eax   ->   jmp stub        stub:  mov $257, %eax
 *     syscall               syscall                call entry, which may decline
 *                                                  jmp to the syscall, or past it
 *
 * A site is patched only if that is safe: it lies in a function that .eh_frame describes, the whole
 * function decodes, nothing jumps into the instructions that move, and no debugger has a breakpoint
 * on them. Any other site is left alone and counted, and on a processor other than x86-64 so is
 * every module. No other thread may be running the module's code.
 */
#ifndef LIBSHIM_PATCH_PATCH_H
#define LIBSHIM_PATCH_PATCH_H

#include <link.h>

#include "libshim/patch/function.h"
#include "libshim/patch/operand.h"

/* Written in assembly, since it must keep every register that the site's instruction does. On entry
 * the return address is at (%rsp), and at 8(%rsp) is the address that follows the site, for
 * unwinding; the site's own stack pointer is 144 higher. PATCH_ENTRY_CFI says so. */
typedef void PatchEntry(void);

#define PATCH_ENTRY_CFI ".cfi_startproc\n.cfi_def_cfa %rsp, 144\n.cfi_offset %rip, -136\n"

/* The site's stack pointer is this far above an entry's. */
enum { PATCH_ENTRY_DEPTH = 144 };

/* Entries around an instruction that still runs. `before` is NULL if it is no site. */
typedef struct {
    PatchEntry *before, *after;

    /* The instruction's operands, so that `before` need not decode it each time. */
    MemoryOperand destination;
    int8_t source; /* a register */
} PatchBracket;

/* For `before`, which gives the address that it returns to. */
const PatchBracket *shim_patch_bracket_of(const uint8_t *return_address);

typedef struct {
    /* The next place in [from, end) whose bytes may be a site, or NULL. It may look back as far as
     * `start`. Only functions with such a place are decoded. */
    const uint8_t *(*find)(const uint8_t *start, const uint8_t *from, const uint8_t *end);

    /* Where this whole instruction is to go, or NULL if it is no site. */
    PatchEntry *(*entry_for)(const uint8_t *instruction, size_t length);

    /* For a kind whose `find` gives mostly chance bytes, and otherwise NULL: whether a place that
     * may be data, such as one in no function that decodes, counts as a site that is left alone. */
    bool (*looks_like_code)(const uint8_t *place, const uint8_t *end);

    /* A debugger may later put a breakpoint on an instruction that has moved, and so in the middle
     * of the jump. To make that harmless, the jump has a breakpoint's byte there already, and leads
     * to the stub by way of a page at whatever address that makes. */
    bool bears_breakpoints;

    /* The site's own instruction still runs if the entry returns with %rcx zero. */
    bool may_decline;

    /* In place of entry_for, for a kind that adds to its sites. */
    PatchBracket (*bracket_for)(const DecodedFunction *function, const Instruction *instruction);
} PatchKind;

typedef struct {
    unsigned patched;
    unsigned refused;    /* sites that are left alone */
    const uint8_t *jump; /* one of those that were written, or NULL */
} PatchCount;

/* Loads the decoder, so it must not be called under dl_iterate_phdr. */
void shim_patch_prepare(void);

PatchCount shim_patch_module(const struct dl_phdr_info *module, const PatchKind *kind);

/* For probe.c. Writes an instruction at `out` so that it does the same there, and returns its end.
 */
uint8_t *shim_patch_move(uint8_t *out, const Instruction *instruction);

/* Where a jump over these instructions is to go: see PatchKind.bears_breakpoints. */
Word shim_patch_bear_breakpoints(const Instruction *first, const Instruction *end, uint8_t *stub);

#endif
