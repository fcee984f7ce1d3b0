/* Counts how often an instruction is reached, and calls mpirr when the count runs out.
 *
 * A probe is a patch (patch.h) that is cheap enough for every loop of a program:
 *
 *     cmp %rax, %rdx   ->   jmp stub        stub:  cmp %rax, %rdx
 *     jne loop                                     if this thread has the baton, and left-- == 0:
 *                                                      call shim_probe_reached
 *                                                  jne loop
 *                                                  jmp back
 *
 * Only the thread with the baton (libshim/serial/baton.h) counts, so a count needs no lock. The
 * caller chooses the instructions that move, and answers for it that nothing jumps between them.
 */
#ifndef LIBSHIM_PATCH_PROBE_H
#define LIBSHIM_PATCH_PROBE_H

#include <ucontext.h>

#include "libshim/patch/function.h"
#include "libshim/patch/operand.h"

enum { PROBE_JUMP_SIZE = 5, PROBE_MOST_MOVED = 5, PROBE_OWN_SIZE = 64 };

typedef struct {
    uint64_t left;
    uint8_t *start, *stub;
    uint8_t saved[PROBE_JUMP_SIZE]; /* what the jump has replaced */
    uint8_t site, size;             /* in bytes from `start` */
    uint8_t count;
    uint8_t lengths[PROBE_MOST_MOVED], stub_offsets[PROBE_MOST_MOVED]; /* of each instruction */
    bool is_removed;
    _Alignas(uint64_t) char own[PROBE_OWN_SIZE]; /* the caller's, and zero at first */
} Probe;

/* The probes of one segment of code. They last for good. */
typedef struct ProbeSet ProbeSet;

/* Makes the segment writable, and room near it for `most` probes. NULL if either fails. With
 * `bears_breakpoints`, as for a PatchKind, each probe may take a page more. */
ProbeSet *shim_probes_open(uint8_t *code, size_t size, size_t most, bool bears_breakpoints);
void shim_probes_close(ProbeSet *set);

/* Whether an instruction can move, if it is to be the last that does or otherwise. */
bool shim_probe_can_move(const Instruction *instruction, bool is_last);

/* Moves the instructions from `first` up to `end`, which must cover a jump. NULL if the set is
 * full. No other thread may be among them. */
Probe *shim_probe_add(ProbeSet *set, const Instruction *first, const Instruction *site,
                      const Instruction *end);

/* Puts the code back. The stub stays, for the threads that are in it. */
void shim_probe_remove(Probe *probe);

/* If a signal has come in a stub, changes the context to the same place in the program's own code,
 * and returns the probe. It must be changed back, or the probe removed, before the thread goes on.
 */
Probe *shim_probe_find_origin(ucontext_t *context);

/* libshim/serial defines this. It sets `left` again, and may take as long as it likes. */
void shim_probe_reached(Probe *probe, const Word registers[REGISTER_COUNT]);

#endif
