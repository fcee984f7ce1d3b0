/* What a debugger asks of a replay, and what the ranks answer.
 *
 * A replay cannot run backwards, so "who wrote this value?" is answered by running the job again
 * with one rank on the look-out (libreplay/search/). The Question travels in MPIRR_SEARCH, and the
 * Finding comes back on the board. Both are plain data.
 *
 * Two replays make the same calls, but MPI allocates as messages happen to arrive, so the heap
 * differs between them. So only what the loader has placed is named by its address, and nothing
 * by its time:
 *
 *     a Cell     byte 40 of the third block of 800 bytes that this line allocated after call 17
 *     a Moment   the send of message 5 to rank 2 with tag 7; the ninth store here after call 17
 */
#ifndef LIBCONTROL_SEARCH_H
#define LIBCONTROL_SEARCH_H

#include <stdatomic.h>
#include <stdbool.h>

#include "libcontrol/board.h"
#include "libformat/history.h"

enum { SEARCH_VALUE_SIZE = 8, SEARCH_TEXT_SIZE = 256, SEARCH_REGISTERS = 16 };

/* The words of the stack that tell one visit to an instruction from another. */
enum { SEARCH_RED_ZONE = 128, SEARCH_STACK_WORDS = 64 };

/* The `ordinal`th thing of the sort `key` that a thread did after its MPI call `anchor`. */
typedef struct {
    uint64_t thread, anchor, key, ordinal;
} Occurrence;

/* The latest allocation at an address. tools/debug/mpirr_origin.py reads the first three words. */
typedef struct {
    uint64_t address, size, serial;
    Occurrence name;
} Allocation;

/* Where a rank keeps what gives names to its memory. */
typedef struct {
    uint64_t allocations, capacity; /* a table, whose free entries are zero */
    uint64_t stack_low, stack_high; /* of the main thread */
    uint64_t stack_start;
} MemoryNames;

typedef enum { CELL_FIXED, CELL_STACK, CELL_HEAP } CellKind;

typedef struct {
    uint64_t kind;
    uint64_t offset; /* from 0, from the stack's start, or from the block's */
    Occurrence allocation;
} Cell;

/* `newest` is the latest allocation that holds the address, or NULL. */
Cell control_search_cell(const MemoryNames *names, const Allocation *newest, uint64_t address);

typedef enum {
    MOMENT_HERE,       /* where the debugger had the rank: see Whereabouts */
    MOMENT_SEND,       /* message `ordinal` to `peer` with `tag` */
    MOMENT_COLLECTIVE, /* the start of collective `ordinal`, which gives data to `peer` */
    MOMENT_CALL_END,   /* of the call that is the anchor of `at` */
    MOMENT_COPY,       /* just before memcpy, MPI_Pack or the like; just after realloc or read */
    MOMENT_STORE,
    MOMENT_LINE, /* the write that ends line `ordinal` of standard output and error */
} MomentKind;

typedef struct {
    uint64_t kind;
    Occurrence at;
    uint64_t comm; /* control_search_comm */
    int64_t peer;  /* in the world */
    int64_t tag;   /* or which of the edges between two neighbours */
    uint64_t ordinal;
    uint64_t starts; /* of a persistent collective, from 1; otherwise 0 */
    uint64_t offset; /* of the value in the data that is sent or copied, without its gaps */
} Moment;

/* The same on all members of a communicator, and on no other's. */
uint64_t control_search_comm(const HistoryComm *comm);

typedef struct {
    uint64_t calls, events;
    bool is_in_call;
    bool is_at_end; /* the rank has crashed or failed */
    uint64_t pc;    /* 0 unless the visits to this instruction are to be compared */
    uint64_t registers[SEARCH_REGISTERS]; /* in DWARF's order */
    uint64_t stack[SEARCH_STACK_WORDS];
} Whereabouts;

typedef enum {
    SEARCH_NOTHING,
    SEARCH_LOCATE, /* which cell does the moment's data come from? */
    SEARCH_WATCH,  /* what wrote the cell last before the moment? */
    SEARCH_LAND,   /* wait for a debugger at the moment */
    SEARCH_MATCH,  /* which line matches first; on the moment's `peer`, after it and `from`? */
} SearchAction;

typedef struct {
    uint32_t action;
    int32_t rank; /* -1 for all */
    Moment moment;
    Whereabouts here;
    Cell cell;
    uint32_t size;
    uint8_t value[SEARCH_VALUE_SIZE]; /* that the cell has at the moment */
    /* Stores are watched from this call on, or under MPI_THREAD_MULTIPLE from this event. If it is
     * not `is_patient`, the rank gives that up when there are too many. */
    uint64_t from;
    bool is_patient;
    char pattern[SEARCH_TEXT_SIZE];
} Question;

typedef enum {
    WRITE_NONE,      /* the value is the one that the program began with */
    WRITE_ALLOCATED, /* or the one that the block came with */
    WRITE_LEFTOVER,  /* a function that has since returned left it on the stack */
    WRITE_STORE,
    WRITE_COPY,
    WRITE_INPUT, /* read and its kin */
    WRITE_MESSAGE,
    WRITE_REDUCTION,
    WRITE_MPI,    /* in any other way */
    WRITE_UNSEEN, /* by the kernel or another process, or while stores were not watched */
} WriteKind;

typedef struct {
    Module module;
    uint64_t address; /* as in a Frame */
} Site;

typedef struct {
    uint32_t kind;
    uint32_t skip, size; /* the bytes of the cell that it wrote */
    uint64_t call;       /* the number of the call that it was in, or came after */
    uint64_t from;       /* for a Question that is to see it again */
    Moment moment;
    char function[32];
    Site site;
    uint8_t old_value[SEARCH_VALUE_SIZE];

    Cell source_cell;     /* of a copy */
    Moment source_moment; /* of a message or a reduction */
    int32_t sender;       /* or the number of ranks that contribute */
} Write;

typedef enum {
    FINDING_NONE,
    FINDING_SO_FAR, /* stands if the replay gets no further */
    FINDING_DONE,
    FINDING_FAILED, /* `text` says why */
} FindingState;

typedef struct {
    _Atomic uint32_t state; /* written last, and read first */
    uint64_t names;         /* the address of the rank's MemoryNames */
    uint64_t hits;          /* of the watchpoints so far */

    /* Of the moment. */
    uint64_t call;
    char function[32];
    Site site;
    int32_t thread_id;
    uint64_t pc; /* of a thread that waits after a store: where the debugger must put it back */
    uint64_t line;
    bool is_buffered; /* further lines came with that one */
    char text[SEARCH_TEXT_SIZE];

    /* Where its data comes from. */
    Cell cell;
    uint64_t address;
    uint32_t size; /* less than was asked for, if the rest lies elsewhere */
    uint8_t value[SEARCH_VALUE_SIZE];

    /* Of the cell that was watched. */
    uint64_t watched;
    uint32_t candidates; /* the writes that may be the last before MOMENT_HERE */
    bool has_given_up;   /* ask again, patiently, from the write's `from` */
    bool is_pending;     /* a receive into it is under way */
    bool is_exposed;     /* MPI may write it at any time: it is in a window, or partitioned */
    bool is_threaded;
    Write write;
} Finding;

_Static_assert(sizeof(Finding) <= BOARD_FINDING_WORDS * sizeof(uint64_t), "it is on the board");

/* Copies it from the board, and makes it safe to use. */
void control_search_read(const Board *board, int rank, Finding *finding);

/* In hexadecimal. The caller frees it. */
char *control_search_encode(const void *data, size_t size);
bool control_search_decode(const char *text, void *data, size_t size);

#endif
