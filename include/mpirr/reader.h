/* Reads mpirr records. Compile and link with `pkg-config --cflags --libs mpirr`.
 *
 * A program built against this header keeps working with every later libmpirr.so.1. Types are
 * opaque and no number changes its meaning; later releases only add functions, statuses, endings,
 * fields, keys and names of events.
 *
 * Strings and events belong to the handle that gave them. An open record may be shared by threads,
 * and a rank may be used by one thread at a time. The library prints nothing and never writes to a
 * record, but it ends the process with a message if memory runs out.
 */
#ifndef MPIRR_READER_H
#define MPIRR_READER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rises with each release that adds to this header. */
#define MPIRR_API_VERSION 1

/* Those of the library in use: its MPIRR_API_VERSION, and its release, such as "2.0.0". */
int mpirr_api_version(void);
const char *mpirr_version(void);

typedef struct mpirr_record mpirr_record;
typedef struct mpirr_rank mpirr_rank;
typedef struct mpirr_event mpirr_event;

typedef enum {
    MPIRR_OK = 0,
    MPIRR_MISSING = 1,    /* there is no such file or rank */
    MPIRR_UNREADABLE = 2, /* the system refuses to read it */
    MPIRR_NOT_RECORD = 3, /* it is something else */
    MPIRR_NEWER = 4,      /* a later mpirr wrote it, in a later format */
    MPIRR_CUT = 5,        /* it ends early */
    MPIRR_CORRUPT = 6,    /* a checksum fails, or the events make no sense */
    MPIRR_MIXED = 7,      /* it belongs to another rank or run */
    MPIRR_STOPPED = 8     /* the recording had to stop while the job went on */
} mpirr_status;

/* Opens the record in the folder `dir`, or if that is NULL the latest in the current folder. Never
 * returns NULL: a record that cannot be read has no ranks, and its status says why. */
mpirr_record *mpirr_record_open(const char *dir);

/* Its ranks may stay open. Accepts NULL. */
void mpirr_record_close(mpirr_record *record);

/* Unless `problem` is NULL, sets it to a sentence that names the file, or to NULL for MPIRR_OK.
 * A record whose `job` file is damaged still has its ranks. */
mpirr_status mpirr_record_status(const mpirr_record *record, const char **problem);

/* The number of ranks. */
int mpirr_record_size(const mpirr_record *record);

/* Value number `index`, from 0, of a key of the job, such as "arg" or "status"; NULL if there is
 * none. A record made with the bare preload has no such keys. */
const char *mpirr_record_get(const mpirr_record *record, const char *key, size_t index);

/* Opens a rank, before its first event; it holds one file descriptor. Never returns NULL: a damaged
 * rank gives the events that come before the damage. */
mpirr_rank *mpirr_rank_open(const mpirr_record *record, int number);

/* Accepts NULL. */
void mpirr_rank_close(mpirr_rank *rank);

/* Like mpirr_record_status. Opening checks every checksum, but only reading finds events that make
 * no sense, so ask after the last event. */
mpirr_status mpirr_rank_status(const mpirr_rank *rank, const char **problem);

/* Like mpirr_record_get, for a key of the rank, such as "host" or "program". */
const char *mpirr_rank_get(const mpirr_rank *rank, const char *key, size_t index);

typedef enum {
    MPIRR_ENDING_NONE = 0,     /* it still runs, got SIGKILL, or its file is damaged */
    MPIRR_ENDING_EXIT = 1,     /* the code is the exit status */
    MPIRR_ENDING_CRASH = 2,    /* the code is a signal that the rank brought on itself */
    MPIRR_ENDING_KILLED = 3,   /* the code is a signal from outside */
    MPIRR_ENDING_ABORT = 4,    /* the code is MPI_Abort's */
    MPIRR_ENDING_MPI_ERROR = 5 /* the code is the class of a fatal error */
} mpirr_ending;

/* How the rank's process ended. `code` may be NULL. */
mpirr_ending mpirr_rank_ending(const mpirr_rank *rank, int *code);

/* The next event in the order in which the rank saw them, or NULL after the last. It lasts until
 * the next call. Clock readings are left out. */
const mpirr_event *mpirr_rank_next(mpirr_rank *rank);

/* As in `mpirr dump`: "receive", "send", "probe" and so on. Skip names that you do not know. */
const char *mpirr_event_name(const mpirr_event *event);

/* The MPI function, such as "MPI_Recv", or NULL. */
const char *mpirr_event_call(const mpirr_event *event);

/* The communicator, such as "world" or "world.2", or NULL. Its members all use the same name. */
const char *mpirr_event_comm(const mpirr_event *event);

typedef enum {
    /* Of any event. */
    MPIRR_FIELD_POSITION = 0,     /* among the rank's events, from 0 */
    MPIRR_FIELD_THREAD = 1,       /* 0 for the main thread; the same in each run for any other */
    MPIRR_FIELD_FAILED_POLLS = 2, /* how many polls failed just before */
    MPIRR_FIELD_MORE = 3,         /* 1 if the next event belongs to the same call, or 0 */
    /* Of an event about a message. */
    MPIRR_FIELD_PEER = 4,       /* the source, or a send's destination, in the communicator */
    MPIRR_FIELD_WORLD_PEER = 5, /* the same in MPI_COMM_WORLD */
    MPIRR_FIELD_TAG = 6,
    MPIRR_FIELD_MESSAGE_ID = 7, /* from 0, among those of this communicator, pair and tag */
    MPIRR_FIELD_BYTES = 8,
    MPIRR_FIELD_ANY_SOURCE = 9, /* 1 if the receive or probe named no source, or 0 */
    MPIRR_FIELD_ANY_TAG = 10,
    MPIRR_FIELD_POSTING = 11 /* links the "post" of a nonblocking receive to its "receive" */
} mpirr_field;

/* -1 for a wildcard, for MPI_PROC_NULL, for what is unknown, and for a field that the event or
 * this library does not have. */
int64_t mpirr_event_get(const mpirr_event *event, mpirr_field field);

#ifdef __cplusplus
}
#endif

#endif
