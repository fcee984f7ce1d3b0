/* Answers that the system gave the program, and that a replay gives it again.
 *
 * A clock reading belongs to a moment, but the result of stat or getenv belongs to a question. So
 * each question has a key, and the Nth asking gets the Nth answer. Only changes are stored: a loop
 * that looks for a STOP file a million times leaves two entries. Other questions in between, such
 * as those of a rebuilt program, disturb nothing, and get real answers. A hook does this:
 *
 *     uint64_t key = shim_answer_key("hostname", "");
 *     if (!shim_answer_recall(key, &answer)) {
 *         ...ask the system...
 *         shim_answer_keep(key, name, size);
 *     }
 *
 * All of it is safe in a signal handler, and may need a stack of its own (core/stack.h) only in
 * that keeping an answer can seal a block.
 */
#ifndef LIBSHIM_OS_ANSWER_H
#define LIBSHIM_OS_ANSWER_H

#include <stdatomic.h>
#include <string.h>

#include "libformat/answer.h"
#include "libshim/core/thread.h"
#include "libshim/os/syscalls.h"

typedef struct {
    const void *data; /* it lasts for good, and is aligned for any type */
    size_t size;
} Answer;

/* The side sets this from just before the program's own constructors, in a process that is or may
 * become a rank. */
SHARED atomic_bool shim_answers_are_on;

/* Whether a question that this thread asks now is the program's, and not MPI's or mpirr's. */
static inline bool shim_answer_is_wanted(void)
{
    return atomic_load_explicit(&shim_answers_are_on, memory_order_relaxed) && !shim_thread.call &&
           !shim_thread.in_clock && shim_thread_is_named();
}

/* The same for code at `caller`. */
bool shim_answer_is_programs(const void *caller);

/* For an answer that is the same whichever thread asks. */
static inline uint64_t shim_answer_common_key(const char *topic, const char *subject)
{
    return format_answer_key(0, topic, subject);
}

/* For one that can change between askings, which each thread must count for itself. */
static inline uint64_t shim_answer_key(const char *topic, const char *subject)
{
    return format_answer_key(shim_thread.name + 1, topic, subject);
}

/* Each side defines this. It turns answers on before the preload's constructors have run, since
 * libgomp and BLAS count the processors in theirs. */
void shim_side_answers_start(void);

/* Each side defines these two, and one of them does nothing. */

/* In a replay, counts an asking and gives its answer. False if the record has none. */
bool shim_answer_recall(uint64_t key, Answer *answer);

/* In a recording, counts an asking and logs its answer. */
void shim_answer_keep(uint64_t key, const void *data, size_t size);

/* Notes one of the ANSWER_ facts of libformat/answer.h, which tell a hunt what can vary. */
static inline void shim_answer_note(const char *fact)
{
    shim_answer_keep(shim_answer_common_key(fact, ""), "", 0);
}

/* Both at once, for a real answer of a fixed size. True if it has been replaced. */
static inline bool shim_answer_exchange(uint64_t key, void *data, size_t size)
{
    Answer answer;
    bool is_recalled = shim_answer_recall(key, &answer) && answer.size == size;
    if (is_recalled)
        memcpy(data, answer.data, size);
    else
        shim_answer_keep(key, data, size);
    return is_recalled;
}

/* For a system call that has no effect. Its answer is the result, and what it put in its buffer.
 * The second needs a stack of mpirr's own. */
bool shim_answer_recall_syscall(Syscall *syscall, uint64_t key);
void shim_answer_keep_syscall(Syscall *syscall, uint64_t key);

#endif
