/* The ranks of a replay, as their board (libcontrol/board.h) shows them. */
#ifndef TOOLS_SUPERVISE_SOURCE_BOARD_H
#define TOOLS_SUPERVISE_SOURCE_BOARD_H

#include "libcontrol/board.h"
#include "tools/outcome/summary.h"
#include "tools/supervise/replay_hosts.h"
#include "tools/supervise/source.h"

typedef struct {
    RankSource base;
    Board *board;
    const Record *record; /* NULL for a rank alone */
    int size;
    ReplayHosts *hosts; /* NULL if the ranks keep to this host; closed with the whole source */
    int first_slot;
    bool is_part;
} BoardSource;

/* The slots of a rank alone. In the second it reports the first place where it sent other data than
 * recorded, after which it goes on. */
enum { SOLO_SLOT_RANK, SOLO_SLOT_DATA, SOLO_SLOTS };

/* Makes a board in `folder` for a replay of the `recorded` run, or with NULL for a rank alone.
 * False after a remark; there is then nothing to close. */
bool tool_board_source_open(BoardSource *source, const RunSummary *recorded, int spare_slots,
                            const char *folder);

/* For another job of the same replay, on the spare slots of `whole`. */
void tool_board_source_open_part(BoardSource *source, const RunSummary *recorded,
                                 const BoardSource *whole, int first_slot);
void tool_board_source_close(BoardSource *source);

/* The NAME=VALUE that leads ranks to the board. The caller frees it. */
char *tool_board_source_variable(const BoardSource *source);

RankSnapshot tool_board_source_snapshot(const BoardSource *source, int slot);
void tool_board_source_details(const BoardSource *source, int slot, RankDetails *details);

/* Of a rank's process, on whatever host. */
bool tool_board_source_is_alive(const BoardSource *source, int rank);
bool tool_board_source_is_traced(const BoardSource *source, int rank);
ProcessState tool_board_source_state(const BoardSource *source, int rank);
void tool_board_source_signal(const BoardSource *source, int rank, int number);

/* Fills in the snapshot's `process`, for a rank that is process `pid` of this host. */
void tool_board_source_inspect(const Board *board, int rank, pid_t pid, RankSnapshot *now);

/* Lets a rank that is held go on to its end. */
void tool_board_source_release(BoardSource *source, int rank);

/* Lets the rank that failed first die. Ranks that are held in exit have output still to flush, so
 * they go along with it. */
void tool_board_source_release_failed(BoardSource *source, int first);

/* A rank that finalized and then left without running exit handlers has nothing to be held for. */
void tool_board_source_release_finalized(BoardSource *source, const RunSummary *recorded);

/* Sends SIGKILL to the ranks that are left. */
void tool_board_source_kill(const BoardSource *source);

/* The summary of a whole job's replay so far. It reads every event up to there. */
void tool_board_source_summarise(const BoardSource *source, RunSummary *summary);

#endif
