/* The tables that say what each call is in this process's MPI library.
 *
 * bind.c fills them in at the first MPI call, and nothing else can write them. After that only
 * shim_bind_wrap changes one, so they need no lock and hold nothing that a fork must undo.
 */
#ifndef LIBSHIM_CORE_BINDING_H
#define LIBSHIM_CORE_BINDING_H

#include "libshim/core/call.h"

enum { ROLE_LETTERS = 64 };

typedef struct {
    /* The library's own functions, LOCAL ones too, or wrappers of them. NULL for one it lacks. */
    void *real[CALL_COUNT];

    /* MPI_X of another PMPI tool that was loaded after this preload, or NULL. */
    void *tools[CALL_COUNT];

    uint8_t traits[CALL_COUNT]; /* format_call_traits */

    /* By call and by letter from A: the first argument with that role, from 1; or 0. */
    uint8_t roles[CALL_COUNT][ROLE_LETTERS];

    const char *abi; /* "mpich", "openmpi" or "standard" */
    void *library;   /* for dlsym */
} Binding;

/* Everything but bind.c uses the read-only view, which the compiler folds away. */
SHARED Binding shim_binding_storage;
static const Binding *const shim_binding = &shim_binding_storage;

/* The argument with this role in calls.def, or NULL. */
static inline Word *shim_call_arg(Call *call, char role)
{
    int place = shim_binding->roles[call->id][role - 'A'];
    return place ? &call->args[place - 1] : NULL;
}

static inline int64_t shim_call_count(const Call *call, Word word)
{
    return shim_binding->traits[call->id] & TRAIT_LARGE ? (int64_t)word : (int)word;
}

static inline int shim_forward(const Call *call)
{
    return shim_invoke(shim_binding->real[call->id], call->args);
}

/* Quicker, for a call of at most seven arguments. */
static inline int shim_forward_short(const Call *call)
{
    const Word *a = call->args;
    return ((int (*)(Word, Word, Word, Word, Word, Word, Word))shim_binding->real[call->id])(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
}

#endif
