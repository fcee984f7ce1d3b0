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

SHARED uint8_t shim_traits[CALL_COUNT];

/* By call and by letter from A: the first argument with that role, from 1; or 0. */
enum { ROLE_LETTERS = 64 };
SHARED uint8_t shim_roles[CALL_COUNT][ROLE_LETTERS];

/* The MPI library's own functions, LOCAL ones too. NULL for one that it lacks. */
SHARED void *shim_real[CALL_COUNT];

/* The argument with this role in calls.def, or NULL. */
static inline Word *shim_call_arg(Call *call, char role)
{
    int place = shim_roles[call->id][role - 'A'];
    return place ? &call->args[place - 1] : NULL;
}

static inline int64_t shim_call_count(const Call *call, Word word)
{
    return shim_traits[call->id] & TRAIT_LARGE ? (int64_t)word : (int)word;
}

static inline void *shim_pointer(Word word)
{
    return (void *)word; /* NOLINT(performance-no-int-to-ptr) */
}

/* Passes on all the words; a function ignores those past its own parameters. */
int shim_invoke(void *function, const Word args[CALL_MAX_ARITY]);

static inline int shim_forward(const Call *call)
{
    return shim_invoke(shim_real[call->id], call->args);
}

/* Quicker, for a call of at most seven arguments. */
static inline int shim_forward_short(const Call *call)
{
    const Word *a = call->args;
    return ((int (*)(Word, Word, Word, Word, Word, Word, Word))shim_real[call->id])(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
}

#endif
