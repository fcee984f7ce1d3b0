/* How the ranks of a replay and the mpirr command that supervises them see each other: a file of
 * one BoardSlot per rank, which all of them map. MPIRR_BOARD names it. It lasts for one replay and
 * is not part of the record. Without a board, each rank speaks for itself.
 *
 * A rank writes its own slot, except for the fields marked as the supervisor's. In the states from
 * BOARD_PARKED on, it stays where it is, keeping MPI's progress going, until it is killed or
 * `release` is set. So one rank's end never makes the launcher kill another too early.
 *
 * Ranks on another host have a board of their own, which an agent mirrors (tools/hosts/mirror.h).
 * Apart from that, only ranks touch a BoardSlot. The command uses the functions at the end of this
 * file.
 */
#ifndef LIBCONTROL_BOARD_H
#define LIBCONTROL_BOARD_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

#include "libbase/identity.h"
#include "libcontrol/snapshot.h"

/* From the board's path and the number of a slot. */
#define BOARD_THREADS_FORMAT "%s-%d.threads"

/* Why a rank has stopped for its debugger. */
typedef enum { STOP_REQUESTED, STOP_PARKED, STOP_FAILED, STOP_DIVERGED } StopReason;

enum { BOARD_FINDING_WORDS = 256 };
enum { BOARD_HOST_SIZE = 72, BOARD_MESSAGE_SIZE = 2048, BOARD_REMARK_SIZE = 256 };

/* How much of a rank's output has been compared with the record. */
typedef enum { COMPARED_NOTHING, COMPARED_START, COMPARED_ALL } OutputExtent;

typedef struct {
    OutputExtent extent;
    uint32_t files;
    bool has_unseen; /* some bytes may have got to a file in a way that is not followed */
    bool is_rebuilt;
    bool is_address;                         /* what differs looks like one */
    char difference[BOARD_MESSAGE_SIZE / 2]; /* the first one, as a remark; or empty */
} BoardOutput;

/* A nonblocking send whose buffer the program changed before it completed the send. */
typedef struct {
    struct {
        uint64_t number;
        uint32_t call;
        Module module;
        uint64_t address; /* as in a Frame */
    } send, completion;
    int32_t peer, tag;
    uint32_t is_unmapped;
} ChangedSend;

/* Where a rank's threads have left their recorded order. */
typedef struct {
    uint64_t thread;
    Module module;
    uint64_t address;             /* as in a Frame; 0 if there is no such place */
    char text[BOARD_REMARK_SIZE]; /* finishes "thread main.1 ..." */
} Departure;

/* For a rank on another host than the supervisor's. */
typedef struct {
    uint32_t is_relayed;                       /* the supervisor's */
    uint32_t all_are_finishing, all_are_stuck; /* the supervisor's: of the ranks of its job */
    uint32_t is_traced;                        /* the agent's */
    ProcessSnapshot process;                   /* the agent's */
} BoardRelay;

typedef struct {
    _Atomic uint32_t state;
    _Atomic uint32_t release; /* the supervisor's */
    uint32_t is_abandoned;    /* the supervisor's: another rank dies before MPI_Finalize */
    int32_t first_of;         /* in rank 0's slot: the size of its job */
    Identity identity;
    BoardRelay relay;
    _Atomic uint32_t caveats;
    _Atomic uint32_t remarked; /* in rank 0's slot: the caveats that one rank has voiced for all */
    char host[BOARD_HOST_SIZE];

    /* Progress: any of these, or status.calls, changing means that the rank is making progress. */
    uint64_t events;             /* events of STREAM_CALLS that it is done with */
    uint64_t receives, payloads; /* how many of each were checked */
    uint32_t exhausted;          /* 1 once it has begun its last recorded call */

    /* Rises steadily while the rank waits in MPI and nothing arrives, and at no other time: not
     * while it computes, does I/O or is stopped. Inside a collective that takes a hook into the MPI
     * library's progress loop, and even then a long transfer may look idle. */
    uint32_t idle_is_exact; /* 0 inside a collective */
    uint32_t has_hook;
    _Atomic uint64_t idle;

    /* While a thread waits for its turn: whose turn it is. */
    uint32_t awaits_turn;
    uint64_t turn_thread;

    uint32_t has_thread_table; /* in the file that BOARD_THREADS_FORMAT names */
    /* For other ranks, which do not read that. */
    uint32_t threads_in_mpi; /* counted only under MPI_THREAD_MULTIPLE */
    uint32_t finalizing;     /* the call of SHAPE_FINALIZE that some thread is in */

    /* For a debugger to set: the rank stops before call `stop_call`, and after the call in which it
     * is done with `stop_events` events. 0 is never. */
    uint64_t stop_call, stop_events;

    /* A rank that a debugger may attach to gives the address of a function. It calls that at each
     * stop once the supervisor has set `has_breakpoint`, and otherwise raises SIGTRAP. */
    uint64_t stop_address;
    uint32_t has_breakpoint, stop_reason;

    /* For BOARD_DIVERGED: the lines that follow "rank R left the record at call N, in PLACE", each
     * indented by two spaces. status.ending.backtrace has the place. */
    char message[BOARD_MESSAGE_SIZE];

    /* Set before CAVEAT_CLOCKS, for the supervisor to print. Open MPI 5's launcher would move the
     * unfinished line of a rank's standard output to the front of a remark from the rank itself. */
    char clock_remark[BOARD_REMARK_SIZE];

    BoardOutput output;
    ChangedSend changed_send;        /* the first; set before CAVEAT_SEND_BUFFER */
    Departure departure;             /* the first; set before CAVEAT_ORDER */
    _Atomic uint32_t threads_behind; /* 1 while some thread has recorded steps left */

    uint64_t finding[BOARD_FINDING_WORDS]; /* for a debugger: see search.h */

    RankStatus status; /* of the replay; a waiting thread's first need is the one it is stuck on */
} BoardSlot;

/* The supervisor writes nothing beyond this. */
#define BOARD_HEAD_SIZE (offsetof(BoardSlot, message) / 8 * 8 + 8)

/* Whether the rank has reached MPI_Finalize or its end, and whether it is inside MPI or held. */
bool control_board_is_finishing(const BoardSlot *slot);
bool control_board_is_waiting(const BoardSlot *slot);

typedef struct Board Board;

/* Makes the file in `folder`. NULL on an error, with errno set. */
Board *control_board_create(const char *folder, int slots);
/* The same for a host that uses few of the slots. */
Board *control_board_create_sparse(const char *folder, int slots);
/* The slots from `first_slot` on, as a board whose removal leaves the file. */
Board *control_board_part(const Board *board, int first_slot);
void control_board_remove(Board *board);
const char *control_board_path(const Board *board);

/* For mirroring a whole board. */
int control_board_size(const Board *board);
BoardSlot *control_board_slot(const Board *board, int slot);

/* Cheap enough to take of every rank, many times a second. Its `process` is left unknown. */
RankSnapshot control_board_snapshot(const Board *board, int rank);

/* The caller frees the table. */
ThreadTable control_board_threads(const Board *board, int rank, bool with_backtraces);

/* What a message about a rank needs, beyond its snapshot. */
typedef struct {
    RankStatus status;
    pid_t next_tid;                          /* of the snapshot's next_thread, or 0 */
    char divergence[BOARD_MESSAGE_SIZE + 1]; /* BoardSlot's `message` */
    char clock_remark[BOARD_REMARK_SIZE + 1];
    BoardOutput output;
    ChangedSend changed_send;
    Departure departure;
} RankDetails;

void control_board_details(const Board *board, int rank, RankDetails *details);

/* The remark about it, given the two places. The caller frees it. */
char *control_board_describe_send(const ChangedSend *changed, int rank, const char *send,
                                  const char *completion);

/* `place` may be NULL. */
void control_board_remark_on_departure(const Departure *departure, int rank, const char *place);

/* Copies a word at a time, from the first. */
void control_board_finding(const Board *board, int rank, uint64_t words[BOARD_FINDING_WORDS]);

/* What has a meaning only on the rank's own host. */
typedef struct {
    pid_t pid;     /* as this process sees it: 0 if it has ended or is on another host */
    pid_t own_pid; /* as the rank does */
    BoardRelay relay;
    char host[BOARD_HOST_SIZE + 1];
    uint64_t stop_address; /* 0 until a debugger may attach */
    StopReason stop_reason;
    bool has_breakpoint, is_released;
} BoardProcess;

BoardProcess control_board_process(const Board *board, int rank);

/* Before the job starts: tells a rank that another will die before MPI_Finalize. */
void control_board_abandon(Board *board, int rank);

/* Lets a rank that is held go on to its end. */
void control_board_release(Board *board, int rank);

/* A rank stops before call `call`, and after the call that completes `events` events. 0 is never.
 */
typedef struct {
    uint64_t call, events;
} BoardStop;

void control_board_set_stop(Board *board, int rank, BoardStop stop);

/* Tells a rank that the debugger has a breakpoint at its stop address. */
void control_board_note_breakpoint(Board *board, int rank);

#endif
