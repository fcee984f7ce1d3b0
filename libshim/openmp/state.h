/* What the OpenMP handlers know about teams and threads. None of it is shared with another process.
 */
#ifndef LIBSHIM_OPENMP_STATE_H
#define LIBSHIM_OPENMP_STATE_H

#include <stdatomic.h>

#include "libshim/openmp/call.h"
#include "libshim/os/sync.h"

/* Keeps threads out for a moment. 0 is free, and a plain store frees it. */
typedef _Atomic uint32_t Latch;

/* A thread's place in the loop whose chunks it draws. */
typedef struct {
    bool is_open;       /* its chunks are steps */
    bool is_drained;    /* the runtime has told this thread that there are no more */
    bool must_end_nest; /* mpirr has begun a doacross loop in the runtime's place */
    uint8_t size;       /* of the loop's variable, for __kmpc_ loops */
    Word start, step;   /* as the program gave them */
    Word check;         /* stands for its bounds, and is the same wherever memory lies */
    Word extent;        /* that of the latest chunk */
} Loop;

typedef struct {
    const Runtime *runtime;
    bool is_served;
    unsigned size;
    void *copy;                /* the data of a copyprivate clause */
    _Atomic uint64_t barriers; /* that the latest maker of a task had passed */
} Team;

/* An open taskgroup. Only a team that is served keeps these. */
typedef struct TaskGroup {
    struct TaskGroup *outer;
    Word reductions; /* the runtime's name for them, or 0 */
} TaskGroup;

/* The implicit or explicit task that a thread runs. */
typedef struct Scope {
    struct Scope *outer;
    Team *team; /* NULL in a team of one thread, where timing decides nothing */
    TaskGroup *group;
    bool has_children;
    uint64_t barriers; /* that an implicit task has come to */
    Loop loop;
} Scope;

/* NULL unless the thread is in a team of several threads, at any level, whose steps count. */
SHARED _Thread_local Scope *shim_openmp_scope;

/* The latch that the thread holds for one atomic operation, or NULL. */
SHARED _Thread_local Latch *shim_openmp_held;

/* The team that this call is to be recorded or served in, or NULL. */
static inline Team *shim_openmp_team(const OpenmpCall *call)
{
    Team *team = shim_openmp_scope ? shim_openmp_scope->team : NULL;
    return team && team->runtime == call->symbol->runtime ? team : NULL;
}

/* shim_sync_begin, for a decision that the whole team must get from the same source. True if the
 * team is served. */
bool shim_openmp_begin(const Team *team, SyncStep *step);
void shim_openmp_end(SyncStep *step);

/* The same for a whole step with no object. */
uint64_t shim_openmp_value(const Team *team, SyncKind kind, uint64_t value, const void *caller);

/* Around a wait in the runtime, which may run tasks meanwhile. shim_openmp_unblock returns what the
 * thread was waiting for, or NULL, and shim_openmp_block does nothing if it is given NULL. */
void shim_openmp_block(SyncStep *step);
SyncStep *shim_openmp_unblock(void);

/* Forwards a call that may wait. */
Word shim_openmp_wait(const OpenmpCall *call, SyncStep *step);

/* A place in the source, as the __kmpc_ functions take it. It says that a reduction there has code
 * for atomic updates. */
Word shim_openmp_place(void);

/* Gives way to other threads, in a loop that counts its `rounds` from 0. */
void shim_openmp_pause(unsigned *rounds);

/* Takes the latch in the recorded order, in a step that is not yet begun. */
void shim_openmp_take(Latch *latch, SyncStep *step);

static inline void shim_openmp_free(Latch *latch)
{
    atomic_store_explicit(latch, 0, memory_order_release);
}

#endif
