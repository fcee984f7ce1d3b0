/* Where snapshots of ranks come from: a recording's tails (source_tails.h), or the board of a
 * replay (source_board.h). Pids and files stay inside a source. Each kind has a RankSource as its
 * first member. */
#ifndef TOOLS_SUPERVISE_SOURCE_H
#define TOOLS_SUPERVISE_SOURCE_H

#include <sys/types.h>

#include "libcontrol/snapshot.h"

typedef struct RankSource RankSource;

struct RankSource {
    /* The number of ranks: 0 until it is known. It may grow, unless there is `find_blocked`. */
    int (*count_ranks)(RankSource *source);
    RankSnapshot (*snapshot)(RankSource *source, int rank);
    /* Fills in the snapshot's `process`, which costs far more than the rest. */
    void (*inspect)(RankSource *source, int rank, RankSnapshot *snapshot);

    /* Optional. Waits for a moment, or for news of the job or a rank. */
    void (*wait)(RankSource *source);
    /* Optional, and may read the whole record. Says for each rank whether it is in a collective
     * that it cannot leave until another rank makes progress. */
    void (*find_blocked)(RankSource *source, bool *blocked);

    bool is_costly; /* a snapshot takes system calls, so as few as possible are to be taken */
};

/* `inspect` for a process on this host. */
void tool_source_inspect(pid_t pid, const ThreadTable *threads, RankSnapshot *snapshot);

#endif
