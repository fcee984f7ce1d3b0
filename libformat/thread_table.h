/* Where each thread of a rank is.
 *
 * A RankStatus has a fixed size, and a rank may have any number of threads. So a rank that has
 * threads keeps a second mapped file, the thread table, with an entry for each living thread. The
 * file grows by an entry at a time, and the entry of a thread that has ended goes to the next new
 * one. A recording's table lies beside its tail, and is sealed with it; a replay's lies beside the
 * board. The layout of an entry is part of the record format.
 *
 * RankStatus.activity is that of the thread which it names. Readers put it into that thread's
 * entry, so a ThreadTable describes any rank, with threads or without.
 */
#ifndef LIBFORMAT_THREAD_TABLE_H
#define LIBFORMAT_THREAD_TABLE_H

#include "libformat/block.h"
#include "libformat/status.h"

/* From the path of a tail. */
#define THREAD_FILE_FORMAT "%s.threads"

/* What a thread is blocked on, outside MPI. These numbers are in records. */
typedef enum {
    WAIT_NONE,
    WAIT_IDLE, /* a worker of OpenMP's, between two parallel regions */
    WAIT_JOIN,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_SPINLOCK,
    WAIT_CRITICAL,
    WAIT_OMP_LOCK,
    WAIT_ONCE,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_OMP_BARRIER,
    WAIT_ORDERED,
    WAIT_TASKS,
    WAIT_TURN, /* in a replay, for what another thread did first */
    WAIT_GIL,
    WAIT_KINDS
} WaitKind;

typedef struct {
    uint64_t name;
    uint64_t handle; /* its pthread_t */
    int32_t id;      /* the kernel's; 0 in a free entry */
    uint32_t waits;  /* how many it has begun */
    uint8_t wait;    /* a WaitKind */
    uint8_t is_timed;
    uint8_t has_holder;
    uint8_t is_located;    /* `backtrace` shows where it is */
    uint32_t located_call; /* if not 0, only while the lower half of RankStatus.calls is this */
    uint64_t object;       /* the address that it waits on; in a join, the other's handle */
    uint64_t holder;       /* the name of the thread that keeps it waiting */
    Activity activity;
    Backtrace backtrace;
} ThreadStatus;

typedef struct {
    ThreadStatus *items; /* in order of name */
    size_t count;
} ThreadTable;

/* Only a wait that nothing but another thread can end. */
static inline bool format_thread_is_blocked(const ThreadStatus *thread)
{
    return thread->wait != WAIT_NONE && !thread->is_timed &&
           thread->activity.state != ACTIVITY_INSIDE;
}

/* For the rank: maps entry `index` of the file, which is made or lengthened. NULL on an error. */
ThreadStatus *format_threads_map(const char *path, uint32_t index);

/* Each adds what it finds to the table. A file that is not there has no threads. */
void format_threads_read_file(ThreadTable *table, const char *path, bool with_backtraces);
bool format_threads_read_block(ThreadTable *table, const BlockFile *file,
                               const BlockHeader *header);

/* Once all is read: adds what the rank's status says, and makes the entries safe to use. */
void format_threads_finish(ThreadTable *table, const RankStatus *status, uint32_t version);

/* Writes the table as blocks, if it says more than the rank's status does. */
bool format_threads_append(BlockFile *file, const ThreadTable *table);

/* NULL if the thread is not in the table. */
const ThreadStatus *format_threads_find(const ThreadTable *table, uint64_t name);

void format_threads_free(ThreadTable *table);

#endif
