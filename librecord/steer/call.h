/* One call on its way to the recorder: what it asks for, and what steering has decided. */
#ifndef LIBRECORD_STEER_CALL_H
#define LIBRECORD_STEER_CALL_H

#include "librecord/os/holds.h"
#include "librecord/steer/state.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/message.h"

enum { MILLISECOND = 1000000 };

typedef struct {
    Call *call;
    Shape shape;
    uint64_t position; /* how many moves the rank has made */
    int *flag;         /* of a probe that can fail */
    bool polls;        /* it can fail to find anything */
    bool receives;     /* or probes; `wanted` is set */
    bool completes;    /* `completion` is set, and has an active request */
    Message wanted;
    Completion completion;
    const MPI_Request *cancelled; /* the receive that it cancels, or NULL */

    int source; /* to take, or CHOICE_NO_SOURCE or CHOICE_CANCELLED */
    bool misses, synchronous;
    const int32_t *indices; /* the only requests that it may complete, unless index_count is 0 */
    uint32_t index_count;
    int32_t chosen; /* room for one such index */

    bool failed; /* once it has run: it was a poll that failed */
} SteeredCall;

void steer_call_read(Call *call, SteeredCall *steered);

/* Inquiries. They drive MPI's progress, and leave any error for the program's own call to raise. */

/* The source of a message from `source` that the receive could take now, or CHOICE_NO_SOURCE. */
int steer_call_probe(const SteeredCall *steered, int source);
bool steer_request_is_active(MPI_Request handle);
bool steer_request_is_complete(MPI_Request handle);

/* Only drives progress. Always false, so that a hold on it lasts for its whole time. */
bool steer_call_progress(const SteeredCall *steered);

/* Waits until `ready`, which may be NULL, or for that many nanoseconds. Returns whether it is
 * ready. From outside, the rank is meanwhile in its own code, so a hold never looks like a hang. */
bool steer_hold(const SteeredCall *steered, bool (*ready)(const SteeredCall *), uint64_t limit);
uint64_t steer_now(void);

/* hooks.c: runs the recorder's handler, with the decisions applied. */
void steer_hooks_install(void);
int steer_hooks_run(SteeredCall *steered, Handler handler);

/* chaos.c */
void steer_chaos_start(uint64_t seed);
HoldDraw steer_chaos_draw_hold;
void steer_chaos_decide(SteeredCall *steered);
void steer_chaos_linger(const SteeredCall *steered); /* once the call has run */

/* follow.c. Deciding returns false once the plan has nothing more to say. */
void steer_follow_start(const char *dir);
bool steer_follow_decide(SteeredCall *steered);
void steer_follow_update(const SteeredCall *steered, int result);

/* The call that each thread last returned from. */
SHARED _Thread_local uint16_t steer_previous_call;

#endif
