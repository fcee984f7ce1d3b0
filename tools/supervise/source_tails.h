/* The ranks of a job that is being recorded, as their tails show them. A tail is the mapped file in
 * which a rank keeps its status, so the ranks do no work for this. The source also notes which rank
 * dies first, since the launcher soon kills the rest. */
#ifndef TOOLS_SUPERVISE_SOURCE_TAILS_H
#define TOOLS_SUPERVISE_SOURCE_TAILS_H

#include "tools/launch/launcher.h"
#include "tools/supervise/source.h"

typedef struct TailRank TailRank;

typedef struct {
    RankSource base;
    int first_dead; /* the first rank on this host to end without MPI_Finalize, or -1 */
    uint64_t first_dead_time;
    bool has_remote_tail; /* some rank's tail is out of sight, so no time counts as idle */

    int job; /* the number of the job (libformat/jobs.h) that all this is about */
    const char *record;
    char *dir, *tail_dir; /* that job's */
    int epoll, inotify;
    TailRank *ranks;
    int size, known, scanned;
    const Launcher *launcher; /* NULL until a rank is known */
} TailSource;

/* The folders' names must outlive the source. `tail_dir` may be NULL. */
void tool_tails_open(TailSource *tails, const char *dir, const char *tail_dir, int job);
void tool_tails_close(TailSource *tails);

/* Whether the command has gone on to another job, which needs a source of its own. */
bool tool_tails_has_next_job(const TailSource *tails);

/* Makes a wait return early once `fd` can be read. */
void tool_tails_wake_on(const TailSource *tails, int fd);

/* Takes note of ranks that have started or died, waiting at most `seconds` for one. */
void tool_tails_wait(TailSource *tails, double seconds);

/* Sends SIGTERM to the ranks on this host, so that each notes where it is, and gives them a moment
 * to end; unless the launcher does that by itself. Their parents are stopped meanwhile, except
 * `reaper`, or they would kill the rest as soon as one had died. */
void tool_tails_terminate_ranks(TailSource *tails, pid_t reaper);

/* Whether a rank has died without MPI_Finalize, and every other is known to have ended. */
bool tool_tails_all_died(const TailSource *tails);

#endif
