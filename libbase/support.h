/* Remarks, allocation and file input and output, for every part of mpirr. */
#ifndef LIBBASE_SUPPORT_H
#define LIBBASE_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HOT static inline __attribute__((always_inline))
#define ASSUME(fact) ((fact) ? (void)0 : __builtin_unreachable())
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Nanoseconds in a second. */
#define BILLION 1000000000L

enum { EXIT_HANG = 124, EXIT_MPIRR = 125 };

/* A shell gives 128 + N as the status of a command that signal N killed. */
enum { SHELL_SIGNAL_BASE = 128 };

/* Writes "mpirr: TEXT\n" to standard error in one piece, so that ranks' lines do not mix. */
void base_remark(const char *format, ...) PRINTF_LIKE(1);

/* The same, then exits with EXIT_MPIRR without running the program's exit handlers. */
_Noreturn void base_fatal(const char *format, ...) PRINTF_LIKE(1);

/* If it is set, base_fatal calls this between the two. */
extern void (*base_fatal_observer)(void);

/* Calls the observer, if it is set, and then base_fatal. Neither may need memory. */
_Noreturn void base_out_of_memory(void);
extern void (*base_out_of_memory_observer)(void);

/* Runs work that takes much stack, as a block's does. The program's own may be a coroutine's or a
 * signal handler's, so the preloads replace this with a function that changes stacks. */
void base_run_bulky(void (*work)(void *), void *argument);

/* These end the process if memory runs out. base_alloc zeroes. */
void *base_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *base_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *base_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* A copy of `path` if it is absolute, and else `path` under `folder`. */
char *base_resolve(const char *folder, const char *path) __attribute__((returns_nonnull));

/* Returns `array`, grown if need be to hold `needed` items; new items are zero. */
void *base_reserve(void *array, size_t *capacity, size_t needed, size_t size);

/* Whether `name` fits one of the shell patterns, in any case. NULL ends the list. */
bool base_matches_any(const char *name, const char *const *patterns);

/* False on an error, with errno set; reading past the end sets it to ENODATA. */
bool base_write_all(int fd, const void *data, size_t size);
bool base_read_at(int fd, void *data, size_t size, off_t offset);

/* Makes the parents too. Fails with EEXIST if the folder was there. */
bool base_make_folder(const char *path);

/* The same, for its owner alone. The parents are as the umask makes them. */
bool base_make_private_folder(const char *path);

/* Whether `host`, which may be NULL, is this host's name. */
bool base_host_is_local(const char *host);

#endif
