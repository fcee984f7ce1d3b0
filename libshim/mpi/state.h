/* The mutable state of the shim's MPI side: what mpirr knows about the program's MPI objects.
 *
 * Who: each member is written by the module that is named beside it, except where a side is told to
 * set one. Each backend has a copy, and only that of the process's own MPI is ever used.
 *
 * Lock: that of core/thread.h.
 *
 * Shared with the outside: no mapping and no descriptor. But the handles in it are objects of the
 * MPI library, and buffered sends and mpirr's own windows involve other ranks. So a forked copy may
 * use it only for local calls, such as those on datatypes.
 *
 * Per thread, besides: shim_results_due. The addresses of Open MPI's predefined handles are cached
 * where they are used (abi.h), and never change.
 */
#ifndef LIBSHIM_MPI_STATE_H
#define LIBSHIM_MPI_STATE_H

#include "libbase/map.h"
#include "libshim/mpi/abi.h"

typedef struct Request Request;
typedef struct Batch Batch;
typedef struct BufferedSend BufferedSend;
typedef struct Layout Layout;
typedef struct TicketWindow TicketWindow;

typedef struct {
    int rank, size;
    int users;       /* MPI_Init and the sessions that have not been finalized */
    bool threaded;   /* threads may call MPI at once */
    MPI_Group group; /* of the whole job, while there are users */
} World;

typedef struct {
    MPI_Comm handle;
    uint32_t number; /* COMM_ID_NONE for one that was not seen being made */
    uint64_t references;
    bool has_outsiders;       /* some members are outside the job */
    bool has_handler;         /* the program has given it an error handler */
    MPI_Errhandler handler;   /* that one: see errors.h */
    int size, rank, is_inter; /* reduction.c asks for these; `size` is 0 until then */
} Comm;

/* A predefined datatype without gaps never changes, so its size can be kept. */
typedef struct {
    MPI_Datatype type;
    int32_t size; /* 0 for any other datatype */
} PlainType;

typedef struct {
    Request **buckets;
    size_t mask, count;
    Request *spares;
} RequestTable;

/* What the latest untracked requests wait for, kept only to explain a hang. */
typedef struct {
    MPI_Request handle;
    Need need;
} NeedHint;

/* What a checksum covers. */
typedef struct {
    uint64_t count;                /* how many results */
    CallId operation;              /* the call that began the first */
    uint64_t first_call;           /* the number of the call that gave the first */
    const struct Payload *payload; /* under --verify, if the data is at hand; or NULL */
    MPI_Datatype type;             /* of that */
} Span;

/* Which results of reductions a record has; see reduction.h. */
typedef enum { KEEPING_NONE, KEEPING_BUDGETED, KEEPING_ALL } Keeping;

/* A rank's part in one of them. */
typedef struct {
    bool keeps; /* if the budget allows */
    enum { SHARING_NONE, SHARING_GIVES, SHARING_TAKES } sharing;
} Role;

struct Message;
struct Data;

typedef struct {
    bool verify; /* all data gets a checksum */
    void (*checksum)(Call *call, Event event, uint32_t sum, const Span *span);

    /* For reductions whose bits can vary. */
    Keeping keeping;
    int64_t most_kept; /* bytes of one result, under KEEPING_BUDGETED */
    bool shares;
    /* Logs or forces the result. False if it is not in this rank's record. */
    bool (*exchange)(Call *call, const struct Message *result, Role role);
    /* The open span has just got one more. */
    void (*note)(Call *call, struct Data *unkept);
    void (*sums)(Call *call, Event event, uint32_t results, uint32_t terms, const Span *span);
} ResultSide;

typedef struct {
    /* message.c. Every message looks here, which takes an instruction less at offset 0. */
    PlainType plain_types[256];

    World world; /* world.c */

    /* comm.c */
    struct {
        Comm *recent;
        Comm unknown; /* stands for any that was not seen being made */
        Map by_handle, by_number;
        uint32_t *spare; /* the numbers that were used and are free again */
        size_t spare_count, spare_capacity;
        uint32_t next_number; /* the lowest never used */
        bool numbers_are_ours;
    } comms;

    /* request.c and hint.h */
    RequestTable requests;
    Request *first_buckets[256];
    NeedHint hints[1024];

    /* For a side to keep the status of the latest handle that shim_request_is_shared. */
    struct {
        MPI_Request handle;
        MPI_Status status;
    } shared_request;

    /* bits.c: the datatype that was last asked about, and its Numbers. */
    struct {
        MPI_Datatype type;
        int numbers;
    } bits;

    /* device.c: an address at the top of the main stack, and one at the program's start. */
    struct {
        Word stack, program;
    } home;

    /* collective.c */
    struct {
        /* If a side sets this, it answers questions about a communicator in MPI's place. */
        int (*inquire)(Call *call);
        Layout *layouts[CALL_COUNT];
    } collectives;

    /* result.c and reduction.c */
    struct {
        ResultSide side; /* a side sets this before its first call */
        Map by_request;
        Span span;           /* the open one */
        uint32_t sum, terms; /* its checksums */
        uint64_t total;      /* the reductions in all spans */
    } results;

    /* errors.c */
    struct {
        MPI_Errhandler proxy;
        bool is_tried;
        MPI_Comm exposed; /* has the program's own handler just now, if `is_exposed` */
        bool is_exposed;
    } errors;

    /* buffered.c */
    struct {
        BufferedSend *small_spares, *large_spare;
        size_t small_spare_count;
        BufferedSend *first, *last; /* the backlog */
        size_t backlog_size;
        size_t copied;      /* the room that the sends under way take */
        BufferedSend *kept; /* their requests are freed, and MPI may still read them */
    } sends;

    /* For a side to keep handles that stand for nothing. */
    struct {
        MPI_Request *handles; /* the spare ones, with room for all that were made */
        size_t count, made, capacity;
    } stand_ins;

    /* progress.c */
    struct {
        MPI_Request dummy; /* never completes: testing it makes progress and nothing else */
        bool has_dummy;
        /* Those added, and room for the dummy, which keeps MPI_Testall from freeing any. */
        MPI_Request *tested;
        size_t count, capacity;
    } progress;

    /* window.c */
    struct {
        Map by_handle;
        Map ticket_windows;    /* by Comm: those that later windows may share */
        TicketWindow *tickets; /* tickets.c: a list of all that are open */
        int own;               /* how many windows of its own mpirr has */
        int64_t made;          /* how many of the program's it has named */
    } windows;

    /* batch.c */
    struct {
        size_t size; /* of all that are waiting */
        Batch *spare;
    } batches;

    /* settings.c */
    struct {
        _Atomic uint32_t *users; /* Open MPI's count of MPI_T's users */
        bool entered;            /* mpirr keeps MPICH's MPI_T initialised */
    } settings;
} ShimMpi;

SHARED ShimMpi shim_mpi;

#endif
