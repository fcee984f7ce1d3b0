#include "tools/outcome/fit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libbase/support.h"
#include "libformat/calls.h"

typedef struct {
    uint64_t sent;     /* at most; UINT64_MAX if there is no telling */
    uint64_t received; /* from this rank, by all others */
    uint64_t barriers; /* begun, on MPI_COMM_WORLD */
} Tally;

static void count_step(Tally *tallies, int size, int rank, const Step *step)
{
    const Event *event = &step->event;
    if (event->kind == EVENT_SEND) {
        tallies[rank].sent++;
    } else if (event->kind == EVENT_CALL) {
        tallies[rank].barriers += event->call == CALL_MPI_Barrier && event->comm == COMM_ID_WORLD;
    } else if (event->kind == EVENT_RECEIVE && event->peer >= 0 &&
               !(event->flags & FLAG_CANCELLED)) {
        int32_t sender = format_comm_peer(step->comm, event->peer);
        if (sender >= 0 && sender < size)
            tallies[sender].received++;
    }
}

/* A send is logged when its call returns, and by then it may have been received. */
static void add_unlogged_sends(Tally *tally, const RankFile *file)
{
    tally->sent += file->status.folded;
    for (size_t i = 0; i < file->threads.count && tally->sent != UINT64_MAX; i++) {
        const Activity *thread = &file->threads.items[i].activity;
        bool starts_many = thread->state == ACTIVITY_INSIDE && thread->call == CALL_MPI_Startall;
        tally->sent = starts_many ? UINT64_MAX : tally->sent + (thread->state != ACTIVITY_UNUSED);
    }
}

static void count_rank(Tally *tallies, const Record *record, int rank)
{
    RankFile file;
    if (format_record_open_rank(record, rank, &file)) {
        History history;
        format_history_open(&history, &file);
        for (Step step; format_history_next(&history, &step);)
            count_step(tallies, record->size, rank, &step);
        format_history_close(&history);
        add_unlogged_sends(&tallies[rank], &file);
    }
    format_rank_close(&file);
}

static char *compare(const Tally *tallies, int size)
{
    int ahead = 0;
    for (int rank = 0; rank < size; rank++)
        ahead = tallies[rank].barriers > tallies[ahead].barriers ? rank : ahead;
    for (int rank = 0; rank < size; rank++) {
        const Tally *tally = &tallies[rank];
        if (tally->received > tally->sent)
            return base_format("%" PRIu64
                               " messages of rank %d have been received, and it has sent "
                               "at most %" PRIu64,
                               tally->received, rank, tally->sent);
        if (tally->barriers + 1 < tallies[ahead].barriers)
            return base_format("rank %d has left an MPI_Barrier that rank %d has not reached",
                               ahead, rank);
    }
    return NULL;
}

char *tool_fit_find_problem(const RunSummary *summary)
{
    if (!summary->may_be_torn)
        return NULL;
    const Record *record = summary->record;
    Tally *tallies = base_alloc((size_t)record->size, sizeof *tallies);
    for (int rank = 0; rank < record->size; rank++)
        count_rank(tallies, record, rank);
    char *misfit = compare(tallies, record->size);
    char *problem = misfit ? base_format("the ranks' files in %s do not fit together, as in a copy "
                                         "of a running job's record: %s",
                                         record->ranks_dir, misfit)
                           : NULL;
    free(misfit);
    free(tallies);
    return problem;
}
