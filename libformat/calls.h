/* The table of MPI functions (calls.def) as numbers, names and shapes. */
#ifndef LIBFORMAT_CALLS_H
#define LIBFORMAT_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* Calls of one shape share a handler on each side. */
typedef enum {
    SHAPE_LOCAL,
    SHAPE_QUERY, /* local, but depends on the job; interposed only to make or serve an extract */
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
    SHAPE_ORDINARY, /* cannot vary, but may block or make a request */
    /* One-sided, from SHAPE_WIN_CREATE to SHAPE_ATOMIC. Puts, gets and flushes are ordinary. */
    SHAPE_WIN_CREATE,
    SHAPE_WIN_SHARE, /* makes a window that ranks load from and store to, which is not reproduced */
    SHAPE_WIN_STATE, /* cannot vary, but changes a window's epoch or its memory, or frees it */
    SHAPE_WIN_LOCK,
    SHAPE_WIN_TEST,
    SHAPE_ATOMIC, /* the accumulates and the operations that fetch */
    SHAPE_FILE,
    SHAPE_UNREPRODUCED, /* can vary, and draws a warning */
    SHAPE_WTIME,
    SHAPE_COUNT
} Shape;

typedef enum {
    CALL_NONE,
#define CALL(name, shape, arity, roles) CALL_##name,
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
} CallInfo;

/* Any number is safe to pass: one outside the table gives the row of CALL_NONE. */
const CallInfo *format_call_info(unsigned call);
const char *format_call_name(unsigned call);

static inline bool format_shape_is_point_to_point(Shape shape)
{
    return shape >= SHAPE_SEND && shape <= SHAPE_PARRIVED;
}

#endif
