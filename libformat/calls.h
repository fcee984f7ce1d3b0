/* The table of MPI functions (calls.def) as numbers, names, shapes, flows and traits. */
#ifndef LIBFORMAT_CALLS_H
#define LIBFORMAT_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* Calls of one shape share a handler on each side. */
typedef enum {
    SHAPE_LOCAL, /* has no handler */
    SHAPE_QUERY, /* local, but depends on the job; handled only to make or serve an extract */
    SHAPE_INIT,
    SHAPE_FINALIZE,
    SHAPE_ABORT,
    /* Point-to-point, from SHAPE_SEND to SHAPE_PARRIVED. */
    SHAPE_SEND,
    SHAPE_SEND_INIT,
    SHAPE_RECV,
    SHAPE_IRECV,
    SHAPE_RECV_INIT,
    SHAPE_SENDRECV,
    SHAPE_PROBE,
    SHAPE_COMPLETE, /* the Wait and Test forms */
    SHAPE_PEEK,     /* the Request_get_status forms */
    SHAPE_START,
    SHAPE_CANCEL,
    SHAPE_REQUEST_FREE,
    SHAPE_PARRIVED,
    SHAPE_PERSISTENT, /* makes a persistent request whose matching cannot vary */
    SHAPE_COLLECTIVE,
    SHAPE_COMM_CREATE,  /* collective over the parent communicator */
    SHAPE_COMM_GROUP,   /* collective over the new communicator alone */
    SHAPE_COMM_CONNECT, /* reaches processes outside the job; not reproduced */
    SHAPE_COMM_FREE,
    SHAPE_COMM_INFO,
    SHAPE_ERRHANDLER_SET,
    SHAPE_ERRHANDLER_GET,
    SHAPE_TOOL_INIT, /* the program begins to use MPI_T, which mpirr uses too */
    SHAPE_ORDINARY,  /* cannot vary, but may block or make a request */
    /* One-sided, from SHAPE_WIN_CREATE to SHAPE_ATOMIC. Puts and gets are ordinary. */
    SHAPE_WIN_CREATE,
    SHAPE_WIN_SHARE, /* makes a window that ranks load from and store to, which is not reproduced */
    SHAPE_WIN_STATE, /* cannot vary, but changes a window's epoch or its memory, or frees it */
    SHAPE_WIN_FLUSH,
    SHAPE_WIN_LOCK,
    SHAPE_WIN_TEST,
    SHAPE_ATOMIC,  /* the accumulates and the operations that fetch */
    SHAPE_WIN_MAP, /* gives the address of another rank's window; not counted */
    SHAPE_FILE,
    SHAPE_UNREPRODUCED, /* can vary, and draws a warning */
    SHAPE_WTIME,
    SHAPE_COUNT
} Shape;

/* Which ranks a collective takes data from, and which it gives data to. Each is named after the
 * plainest collective that has it: MPI_Igatherv and MPI_Gather_init have FLOW_GATHER. */
typedef enum {
    FLOW_NONE, /* not a collective operation, or one that makes a communicator, window or file */
    FLOW_BARRIER,
    FLOW_BCAST,
    FLOW_GATHER,
    FLOW_SCATTER,
    FLOW_ALLGATHER,
    FLOW_ALLTOALL,
    FLOW_REDUCE,
    FLOW_ALLREDUCE,
    FLOW_REDUCE_SCATTER,
    FLOW_SCAN,
    FLOW_EXSCAN,
    FLOW_NEIGHBOR_ALLGATHER,
    FLOW_NEIGHBOR_ALLTOALL,
    FLOW_COUNT
} Flow;

enum {
    TRAIT_LARGE = 1 << 0,       /* its counts are MPI_Count */
    TRAIT_SYNCHRONOUS = 1 << 1, /* a send in synchronous mode */
    TRAIT_BUFFERED = 1 << 2,    /* a send in buffered mode */
    TRAIT_FILE_ALL = 1 << 3,    /* a collective read or write at each rank's own offset */
    TRAIT_ENDS_READS = 1 << 4,  /* it completes the reads under way on its window or file */
    TRAIT_REQUEST = 1 << 5,     /* it has the role q; no row says so, format_call_traits adds it */
    TRAIT_FILE_SHARED = 1 << 6, /* ranks race for the shared file pointer that it uses */
};

typedef enum {
    CALL_NONE,
#define CALL(name, shape, arity, ...) CALL_##name,
#define LOCAL(name) CALL_##name,
#include "libformat/calls.def"
#undef CALL
#undef LOCAL
    CALL_COUNT
} CallId;

enum { CALL_MAX_ARITY = 13 };

typedef struct {
    const char *name;
    const char *roles;
    Shape shape;
    Flow flow;
    uint8_t traits;
} CallInfo;

/* Any number is safe to pass: one outside the table gives the row of CALL_NONE. */
const CallInfo *format_call_info(unsigned call);
const char *format_call_name(unsigned call);

/* Whether a function has an MPI call's name, in C or Fortran. In a program, it is a PMPI wrapper.
 */
bool format_call_is_symbol(const char *symbol);
uint8_t format_call_traits(unsigned call);

static inline bool format_call_is_interposed(unsigned call)
{
    const CallInfo *info = format_call_info(call);
    return info->shape != SHAPE_LOCAL || *info->roles;
}

static inline bool format_flow_is_among_neighbors(Flow flow)
{
    return flow == FLOW_NEIGHBOR_ALLGATHER || flow == FLOW_NEIGHBOR_ALLTOALL;
}

static inline bool format_shape_is_point_to_point(Shape shape)
{
    return shape >= SHAPE_SEND && shape <= SHAPE_PARRIVED;
}

/* Such a flush frees the buffers of operations, and leaves them open at their targets. */
static inline bool format_call_is_local_flush(unsigned id)
{
    return id == CALL_MPI_Win_flush_local || id == CALL_MPI_Win_flush_local_all;
}

#endif
