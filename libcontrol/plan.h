/* How a hunt tells the recorder which way a rank's races are to go.
 *
 * To try another outcome of a race, `mpirr hunt` must make a new run repeat an earlier one up to
 * the race, and then differ. It writes a plan for each rank, which lists choices: the source that a
 * wildcard receive is to match, or the requests that MPI_Waitany is to return.
 *
 * MPIRR_STEER names a folder with the plans. Each is a PlanHead, its choices, and then the request
 * indices that they refer to. Choice N is about the rank's Nth call that receives, probes,
 * completes or cancels, not counting polls that fail. A plan lasts for one run and is no part of a
 * record.
 */
#ifndef LIBCONTROL_PLAN_H
#define LIBCONTROL_PLAN_H

#include <stdint.h>

#include "libformat/calls.h"

#define PLAN_FILE_FORMAT "%s/plan-%d"

/* A rank creates this when the program leaves its plan. All ranks then run freely. */
#define PLAN_DIVERGED_FORMAT "%s/diverged"

/* A rank creates this when it forces a receive whose message has not come yet. That cannot be
 * taken back, so the run is legal only if the plan was right. */
#define PLAN_SPECULATED_FORMAT "%s/speculated"

typedef enum {
    CHOICE_FREE,
    CHOICE_EXACT,     /* after just `polls` failed polls */
    CHOICE_FORCED,    /* after any number */
    CHOICE_PREFERRED, /* likewise, but only if it takes no long wait; missing it is no divergence */
} ChoiceMode;

enum { CHOICE_NO_SOURCE = -1, CHOICE_CANCELLED = -2 };

typedef struct {
    uint64_t polls;
    uint16_t call;
    uint16_t mode;
    int32_t source;        /* of a receive or probe, as a rank in its communicator */
    uint32_t first, count; /* in the indices: the requests that an -any or -some call completes */
} Choice;

typedef struct {
    uint64_t patience; /* how many nanoseconds a rank waits for a choice to become possible */
    uint32_t choice_count, index_count;
} PlanHead;

static inline bool control_plan_counts(unsigned call)
{
    Shape shape = format_call_info(call)->shape;
    return shape == SHAPE_RECV || shape == SHAPE_IRECV || shape == SHAPE_SENDRECV ||
           shape == SHAPE_PROBE || shape == SHAPE_COMPLETE || shape == SHAPE_PEEK ||
           shape == SHAPE_CANCEL;
}

#endif
