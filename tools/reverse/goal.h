/* Recognises a moment of the run without counting instructions.
 *
 * A rank is deterministic between two events, so it is never twice in the same state there, unless
 * it loops for ever. A copy has therefore reached a checkpoint when it has had as many events, and
 * its registers and memory are the checkpoint's.
 *
 * Each time that a copy is at the right instruction too early, a word that differs becomes a *key*.
 * A probe (probe.h) tests the keys inside the copy, so a loop soon runs at nearly its own speed.
 */
#ifndef TOOLS_REVERSE_GOAL_H
#define TOOLS_REVERSE_GOAL_H

#include "tools/reverse/process.h"

enum { MOST_KEYS = 48 };

/* Four bytes. For a register, `place` is 16 times its number in the instruction set, plus the
 * offset within it. */
typedef struct {
    enum { KEY_GENERAL, KEY_XMM, KEY_MEMORY } kind;
    uint32_t value;
    uint64_t place;
} Key;

typedef struct {
    Process *process; /* it never runs */
    Key keys[MOST_KEYS];
    size_t keys_added; /* the oldest give way to new ones */

    /* The keys and registers alone tell it from all moments since the checkpoint before. */
    bool is_proven;
} Goal;

static inline size_t reverse_goal_key_count(const Goal *goal)
{
    return goal->keys_added < MOST_KEYS ? goal->keys_added : MOST_KEYS;
}

bool reverse_goal_is_reached(Goal *goal, const Process *copy);

#endif
