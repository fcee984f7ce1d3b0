/* A breakpoint that tests a goal's keys (goal.h) inside the copy, and traps only if all agree.
 *
 * A jump takes the place of the first five bytes at the goal's address. It leads to the test, and
 * then to a moved copy of the code that follows, so that a short loop stays in the stub:
 *
 *     site:  jmp stub        stub:  compare each key; int3 if all agree
 *                            body:  the instructions from the site on; jmp back
 *
 * Any address will do, because each byte of the jump's distance is an invalid opcode: code that
 * jumps into the middle gets SIGILL, and is stepped past it. The stub touches neither the flags nor
 * the stack, so the copy's state stays that of the live run.
 */
#ifndef TOOLS_REVERSE_PROBE_H
#define TOOLS_REVERSE_PROBE_H

#include "tools/reverse/goal.h"
#include "tools/reverse/instruction.h"
#include "tools/reverse/points.h"

typedef struct Probe Probe;

/* The code must have no traps in it. NULL if no stub can be made. */
Probe *reverse_probe_make(Process *copy, uint64_t site, const Points *points);

/* NULL is harmless. */
void reverse_probe_free(Probe *probe, Process *copy);

/* Brings the test up to date, and gives the bytes that the caller puts at the site. */
void reverse_probe_arm(Probe *probe, Process *copy, const Goal *goal, uint8_t jump[JUMP_BYTES]);

typedef enum { PROBE_OUTSIDE, PROBE_TEST, PROBE_BODY } ProbePart;

/* If the copy has stopped in the stub, moves it to the same place in its own code. */
ProbePart reverse_probe_leave(const Probe *probe, Process *copy);

#endif
