#include "tools/supervise/source_board.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/supervise/waiting.h"

static int count_ranks(RankSource *base)
{
    return ((BoardSource *)base)->size;
}

static RankSnapshot snapshot(RankSource *base, int rank)
{
    return tool_board_source_snapshot((BoardSource *)base, rank);
}

void tool_board_source_inspect(const Board *board, int rank, pid_t pid, RankSnapshot *now)
{
    ThreadTable threads = control_board_threads(board, rank, false);
    tool_source_inspect(pid, &threads, now);
    format_threads_free(&threads);
}

static void inspect(RankSource *base, int rank, RankSnapshot *now)
{
    const Board *board = ((BoardSource *)base)->board;
    if (now->state != BOARD_RUNNING)
        return;
    BoardProcess process = control_board_process(board, rank);
    if (process.relay.is_relayed)
        now->process = process.relay.process;
    else
        tool_board_source_inspect(board, rank, process.pid, now);
}

static void find_blocked(RankSource *base, bool *blocked)
{
    const BoardSource *source = (BoardSource *)base;
    RunSummary now;
    tool_board_source_summarise(source, &now);
    for (int rank = 0; rank < source->size; rank++)
        blocked[rank] = tool_waiting_is_blocked(&now.ranks[rank], rank,
                                                tool_board_source_snapshot(source, rank).exhausted);
    tool_summary_free(&now);
}

/* If a rank is to die before MPI_Finalize, those that got through it must not wait there for it. */
static void abandon_finalized(Board *board, const RunSummary *recorded)
{
    if (recorded->first_failed < 0 || recorded->ranks[recorded->first_failed].finalized)
        return;
    for (int rank = 0; rank < recorded->record->size; rank++)
        if (recorded->ranks[rank].finalized)
            control_board_abandon(board, rank);
}

static void init(BoardSource *source, const RunSummary *recorded)
{
    *source = (BoardSource){.base = {.count_ranks = count_ranks,
                                     .snapshot = snapshot,
                                     .inspect = inspect,
                                     .find_blocked = recorded ? find_blocked : NULL},
                            .record = recorded ? recorded->record : NULL,
                            .size = recorded ? recorded->record->size : 1};
}

void tool_board_source_open_part(BoardSource *source, const RunSummary *recorded,
                                 const BoardSource *whole, int first_slot)
{
    init(source, recorded);
    source->board = control_board_part(whole->board, first_slot);
    source->hosts = whole->hosts;
    source->first_slot = first_slot;
    source->is_part = true;
    abandon_finalized(source->board, recorded);
}

bool tool_board_source_open(BoardSource *source, const RunSummary *recorded, int spare_slots,
                            const char *folder)
{
    init(source, recorded);
    source->board =
        control_board_create(folder, recorded ? source->size + spare_slots : SOLO_SLOTS);
    if (!source->board)
        base_remark("cannot create a file in %s: %s; set TMPDIR", folder, strerror(errno));
    else if (recorded)
        abandon_finalized(source->board, recorded);
    return source->board;
}

void tool_board_source_close(BoardSource *source)
{
    if (!source->is_part)
        tool_replay_hosts_close(source->hosts);
    control_board_remove(source->board);
}

char *tool_board_source_variable(const BoardSource *source)
{
    return base_variable_setting(VARIABLE_BOARD, control_board_path(source->board));
}

RankSnapshot tool_board_source_snapshot(const BoardSource *source, int slot)
{
    return control_board_snapshot(source->board, slot);
}

void tool_board_source_details(const BoardSource *source, int slot, RankDetails *details)
{
    control_board_details(source->board, slot, details);
}

bool tool_board_source_is_alive(const BoardSource *source, int rank)
{
    BoardProcess process = control_board_process(source->board, rank);
    return process.relay.is_relayed ? process.relay.process.state != PROCESS_GONE : process.pid > 0;
}

bool tool_board_source_is_traced(const BoardSource *source, int rank)
{
    BoardProcess process = control_board_process(source->board, rank);
    return process.relay.is_relayed ? process.relay.is_traced : base_process_is_traced(process.pid);
}

ProcessState tool_board_source_state(const BoardSource *source, int rank)
{
    BoardProcess process = control_board_process(source->board, rank);
    RankSnapshot now = {.process = process.relay.process};
    if (!process.relay.is_relayed)
        tool_board_source_inspect(source->board, rank, process.pid, &now);
    return now.process.state;
}

void tool_board_source_signal(const BoardSource *source, int rank, int number)
{
    BoardProcess process = control_board_process(source->board, rank);
    if (process.relay.is_relayed)
        tool_replay_hosts_signal(source->hosts, source->first_slot + rank, number);
    else if (process.pid > 0)
        kill(process.pid, number);
}

void tool_board_source_release(BoardSource *source, int rank)
{
    control_board_release(source->board, rank);
}

void tool_board_source_release_failed(BoardSource *source, int first)
{
    for (int rank = 0; rank < source->size; rank++) {
        RankSnapshot now = tool_board_source_snapshot(source, rank);
        if (now.state == BOARD_FAILED && now.ending == ENDING_EXIT)
            tool_board_source_release(source, rank);
    }
    tool_board_source_release(source, first);
}

void tool_board_source_release_finalized(BoardSource *source, const RunSummary *recorded)
{
    for (int rank = 0; rank < source->size && recorded->outcome == OUTCOME_FINISHED; rank++) {
        RankSnapshot now = tool_board_source_snapshot(source, rank);
        if (now.state == BOARD_PARKED && now.finalized)
            tool_board_source_release(source, rank);
    }
}

void tool_board_source_kill(const BoardSource *source)
{
    for (int rank = 0; rank < source->size; rank++)
        tool_board_source_signal(source, rank, SIGKILL);
}

typedef struct {
    const BoardSource *source;
    RankDetails details;
} Locator;

static const RankStatus *locate(void *context, int rank, ThreadTable *threads, uint64_t *events)
{
    Locator *locator = context;
    *events = tool_board_source_snapshot(locator->source, rank).events;
    tool_board_source_details(locator->source, rank, &locator->details);
    *threads = control_board_threads(locator->source->board, rank, true);
    return &locator->details.status;
}

void tool_board_source_summarise(const BoardSource *source, RunSummary *summary)
{
    tool_summary_read_at(summary, source->record, locate, &(Locator){.source = source});
}
