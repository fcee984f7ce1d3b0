/* One call of the program to an MPI function, with its arguments as machine words.
 *
 * Every MPI argument is a pointer or an integer no wider than one, so a single signature carries
 * them all, for any MPI. Only the low bits of a word that holds an int or a handle mean anything.
 */
#ifndef LIBSHIM_CORE_CALL_H
#define LIBSHIM_CORE_CALL_H

#include <string.h>

#include "libformat/calls.h"
#include "libbase/support.h"

#define EXPORTED __attribute__((visibility("default")))
#define SHARED __attribute__((visibility("hidden"))) extern

typedef uintptr_t Word;
typedef int (*Function)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                        Word);

typedef struct {
    uint16_t id;         /* a CallId */
    bool by_public_name; /* it came as MPI_X, not as PMPI_X */
    bool missed;         /* set by the handler of a poll that failed */
    const void *caller;
    Word args[CALL_MAX_ARITY];
} Call;

typedef int (*Handler)(Call *call);

static inline void *shim_pointer(Word word)
{
    return (void *)word; /* NOLINT(performance-no-int-to-ptr) */
}

/* Passes on all the words; a function ignores those past its own parameters. */
int shim_invoke(void *function, const Word args[CALL_MAX_ARITY]);

#endif
