/* What a rank is doing at one moment, as seen from outside it.
 *
 * A snapshot is plain data. It holds no pointer and no pid, so it means the same in any process and
 * on any host, and whoever judges it needs to know nothing of where it came from.
 */
#ifndef LIBCONTROL_SNAPSHOT_H
#define LIBCONTROL_SNAPSHOT_H

#include <stdbool.h>

#include "libformat/thread_table.h"

/* The thread of libshim/core/help.h, which does none of the program's work. */
#define HELPER_NAME "mpirr-helper"

typedef enum {
    BOARD_ABSENT, /* has not initialised MPI */
    BOARD_RUNNING,
    BOARD_FINISHED, /* finalized and exited as recorded; `code` is the exit status */
    BOARD_PARKED,   /* made every recorded call, and was killed here; release makes it exit */
    BOARD_FAILED,   /* about to die as `ending` says; release lets it */
    BOARD_DIVERGED, /* left the record; release makes it exit with 125 */
} BoardState;

/* Reasons why a replay that kept to the record may still differ. Each has drawn a remark. */
enum {
    CAVEAT_UNREPRODUCED = 1 << 0, /* it made a call that is not reproduced */
    CAVEAT_UNRESOLVED = 1 << 1,   /* a receive's match was missing from the record */
    CAVEAT_CLOCKS = 1 << 2,       /* it read clocks more or less often */
    CAVEAT_REDUCTION = 1 << 3,    /* a floating-point reduction had other terms or bits */
    CAVEAT_THREADS = 1 << 4,      /* under MPI_THREAD_SERIALIZED, another thread made a call */
    CAVEAT_FILES = 1 << 5,        /* its private tree has had a problem */
    CAVEAT_CYCLES = 1 << 6,       /* the record lacks some reads of the cycle counter */
    CAVEAT_SEND_BUFFER = 1 << 7,  /* it changed the buffer of a send that was under way */
    CAVEAT_NESTED = 1 << 8,       /* a rank started an MPI job, which ran unrecorded */
    CAVEAT_PADDING = 1 << 9,      /* verified data differed where a struct's padding would */
    CAVEAT_SOFTWARE = 1 << 10,    /* software that the record only identifies has changed */
    CAVEAT_ORDER = 1 << 11,       /* its threads have left their recorded order */
};

/* As ps shows it. */
typedef enum {
    PROCESS_UNKNOWN, /* nobody has looked, or it is on another host */
    PROCESS_GONE,
    PROCESS_RUNNING,
    PROCESS_SLEEPING,
    PROCESS_IN_IO,
    PROCESS_STOPPED, /* by a signal */
    PROCESS_TRACED,  /* stopped by a debugger */
} ProcessState;

/* What the kernel says of a rank. The threads are looked at only if the rank is threaded, and those
 * inside MPI are left out. */
typedef struct {
    ProcessState state;
    int32_t busy_threads;     /* running or doing I/O, apart from the next two kinds */
    int32_t busy_polling;     /* after a poll that failed */
    int32_t busy_blocked;     /* in a wait for another thread: they spin, or have just been woken */
    int32_t sleeping_threads; /* for a set time, or until something comes from outside */
} ProcessSnapshot;

typedef struct {
    BoardState state;  /* while recording, only absent or running */
    uint64_t progress; /* rises whenever the rank makes progress; a failed poll is none */

    /* From its RankStatus. */
    uint64_t calls, vain_polls;
    int32_t threads, threads_in_mpi, threads_polling;
    int32_t threads_blocked; /* see format_thread_is_blocked */
    uint32_t blocked_digest; /* changes when one of those gets on */
    EndingKind ending;
    int32_t code;
    bool finalized, failed, raised;
    bool in_file_call; /* some thread is inside MPI-IO */

    /* Only while recording. */
    bool has_ended;
    bool recording_stopped; /* the status is no longer kept up to date */

    /* Only in a replay. libcontrol/board.h explains them. */
    uint64_t events, receives, payloads, idle;
    uint32_t caveats;
    bool exhausted, threads_behind, idle_is_exact, has_hook;
    /* Threads make their calls in the recorded order. While one waits for another to go first,
     * that other is the "next thread". */
    bool awaits_thread, next_thread_in_mpi;
    uint64_t next_thread;

    ProcessSnapshot process;
} RankSnapshot;

/* The snapshot of a running rank, as far as its status tells. */
RankSnapshot control_snapshot_of(const RankStatus *status, const ThreadTable *threads);

static inline bool control_snapshot_is_threaded(const RankSnapshot *rank)
{
    return rank->awaits_thread || rank->threads > 1 || rank->threads_blocked > 0;
}

#endif
