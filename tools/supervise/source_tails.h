/* This host's ranks of a job that is being recorded, as their tails show them. A tail is the mapped
 * file in which a rank keeps its status, so the ranks do no work for this. The source also notes
 * which rank dies first, since the launcher soon kills the rest.
 *
 * The supervisor has one, which finds its ranks in the record's folder, and so has each agent,
 * which is told them. To the monitor, the ranks are numbered in the order in which they were found.
 */
#ifndef TOOLS_SUPERVISE_SOURCE_TAILS_H
#define TOOLS_SUPERVISE_SOURCE_TAILS_H

#include "tools/supervise/source.h"

typedef struct {
    int number;
    bool is_dying, ended;
    pid_t pid;           /* 0 if it cannot be seen from here */
    int pidfd, lifeline; /* or -1; see librecord/lifeline.h */
    uint64_t start;      /* as in an Identity */
    pid_t frozen;        /* its parent, while that is stopped */
    char *tail_dir;
} TailRank;

typedef struct {
    RankSource base;
    int first_dead; /* the first rank to end without MPI_Finalize, or -1 */
    uint64_t first_dead_time;
    TailRank *ranks;
    int count, ended;
    int size;      /* of the whole job, or 0 until a rank is known */
    int elsewhere; /* how many ranks others watch; its owner sets this */

    int job; /* the number of the job (libformat/jobs.h) that all this is about */
    const char *record;
    char *dir; /* that job's */
    bool searches, has_copies;
    int epoll, inotify;
    void (*on_input)(void *context);
    void *context;
    size_t capacity;
    bool *is_known; /* by number, on any host */
    int known, scanned;
} TailSource;

/* The folder's name must outlive the source. Unless it `searches`, it needs tool_tails_add. */
void tool_tails_open(TailSource *tails, const char *dir, int job, bool searches);
void tool_tails_close(TailSource *tails);

/* False if the rank has no file yet. */
bool tool_tails_add(TailSource *tails, int number);

/* Whether the command has gone on to another job, which needs a source of its own. */
bool tool_tails_has_next_job(const TailSource *tails);

/* Makes a wait return early once `fd` can be read. */
void tool_tails_wake_on(const TailSource *tails, int fd);

/* Makes a wait call `on_input` when `fd` can be read, in its order among the deaths. */
void tool_tails_serve(TailSource *tails, int fd, void (*on_input)(void *), void *context);

/* Takes note of ranks that have started or died, waiting at most `seconds` for one. False if it has
 * only called `on_input`. */
bool tool_tails_wait(TailSource *tails, double seconds);

/* A job that hangs is ended with SIGTERM, so that each rank notes where it is. The ranks' parents,
 * except `reaper`, are frozen on all hosts first, or they would kill the rest as soon as one rank
 * had died. tool_tails_terminate gives the ranks a moment to end. */
void tool_tails_freeze(TailSource *tails, pid_t reaper);
void tool_tails_terminate(TailSource *tails);
void tool_tails_thaw(TailSource *tails);

/* Copies the tails to the record's folder `live`, where other hosts can read them. */
void tool_tails_copy(TailSource *tails);

#endif
