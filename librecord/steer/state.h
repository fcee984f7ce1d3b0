/* Steering's mutable state. In a run that is not steered, it stays zero.
 *
 * Who: librecord/steer/ alone. Each member is written by the module that is named beside it.
 *
 * Lock: that of libshim/core/thread.h, which a hold lets go of while it sleeps.
 *
 * Shared with the outside: nothing stays open. The job's ranks tell each other and the hunt that
 * they have left the plan by creating the two files that `plan` names.
 *
 * Per thread, besides: steer_previous_call, and the decision that hooks.c has yet to apply.
 */
#ifndef LIBRECORD_STEER_STATE_H
#define LIBRECORD_STEER_STATE_H

#include "libbase/map.h"
#include "libcontrol/plan.h"
#include "libshim/mpi/abi.h"

enum { PAUSE_SITES = 1024 };

typedef struct {
    /* steer.c */
    Backend backend; /* the recorder's, with steering around it */
    bool has_plan, has_chaos, unbuffered;
    uint64_t position; /* how many moves the rank has made */

    /* chaos.c; times are in nanoseconds */
    struct {
        Map sites;
        uint64_t rank_seed, began, typical_delay;
        _Atomic uint64_t delayed, pause_visits[PAUSE_SITES]; /* these need no lock */
        size_t profile;
    } chaos;

    /* follow.c */
    struct {
        PlanHead head;
        Choice *moves;
        int32_t *indices;
        char *diverged_path, *speculated_path;
        uint64_t failed_polls; /* since the last move */
        bool is_left, drops_preferences, has_speculated;
        Map due; /* the pending receives that are to match, however soon the program cancels them */
    } plan;

    /* hooks.c */
    void *unhooked[CALL_COUNT];
    MPI_Comm silent_comm;
    bool has_silent_comm;
} Steering;

SHARED Steering steering;

#endif
