/* Sleeps on a word of this process's memory, unseen by the hooks for the program's locks. */
#ifndef LIBBASE_FUTEX_H
#define LIBBASE_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "libbase/kernel.h"

/* Returns at once unless the word has this value, and may return for no reason. */
static inline void base_futex_wait(_Atomic uint32_t *word, uint32_t value)
{
    KERNEL(futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

/* The same. False if the time ran out. */
static inline bool base_futex_wait_for(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds)
{
    struct timespec limit = base_timespec(nanoseconds);
    return KERNEL(futex, word, FUTEX_WAIT_PRIVATE, value, &limit) != -ETIMEDOUT;
}

static inline void base_futex_wake_one(_Atomic uint32_t *word)
{
    KERNEL(futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static inline void base_futex_wake_all(_Atomic uint32_t *word)
{
    KERNEL(futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

#endif
