/* Watches the ranks of a job that is being recorded, from outside: which one dies first, and for
 * how long none has got on.
 *
 * Invariant: time counts as idle only while every rank was seen to wait in MPI or to have ended.
 */
#ifndef TOOLS_SUPERVISE_WATCH_H
#define TOOLS_SUPERVISE_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct WatchedRank WatchedRank;

typedef struct {
    double idle;    /* seconds */
    int first_dead; /* the first rank on this host to end without MPI_Finalize, or -1 */
    uint64_t first_dead_time;
    bool blind; /* some rank's tail is out of sight, so no time counts as idle */

    const char *dir, *tail_dir;
    double patience; /* a rank that has not polled for this long is computing */
    int events, notices;
    WatchedRank *ranks;
    int size, known, scanned, witness;
    bool is_openmpi;
    double sample_time;
} Watch;

/* The folders' names must outlive the watch. `timeout` is the idle time of interest, or 0. */
void tool_watch_open(Watch *watch, const char *dir, const char *tail_dir, double timeout);

/* Makes tool_watch_poll return early once `fd` can be read. */
void tool_watch_wake_on(const Watch *watch, int fd);

/* Waits for at most `seconds`. */
void tool_watch_poll(Watch *watch, double seconds);

/* Sends SIGTERM to the ranks on this host, so that each notes where it is, and gives them a moment
 * to end. Their parents are stopped meanwhile, except `keeper`: MPICH's launcher would kill the
 * rest as soon as one had died. Open MPI's sends SIGTERM and waits by itself, so its ranks are left
 * to it. */
void tool_watch_end_ranks(Watch *watch, pid_t keeper);

/* Whether a rank has died without MPI_Finalize, and every other is known to have ended. */
bool tool_watch_all_fell(const Watch *watch);
void tool_watch_close(Watch *watch);

#endif
