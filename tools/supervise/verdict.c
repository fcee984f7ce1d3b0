#include "tools/supervise/verdict.h"

/* Seconds. Ranks get a moment to write their output, and a little longer to get as far as they
 * can once the verdict is certain. */
static const double SETTLING = 0.5, LAST_STEPS = 1, STALL = 5;

static bool is_cut(const RankSummary *recorded)
{
    return recorded->damage != DAMAGE_NONE || recorded->stopped_errno;
}

static bool was_killed(const RankSummary *recorded)
{
    return is_cut(recorded) || recorded->ending == ENDING_NONE || recorded->ending == ENDING_KILLED;
}

/* A damaged file has lost the number of its rank's last call. */
static bool is_exhausted(const BoardSlot *slot, const RankSummary *recorded)
{
    return slot->exhausted || (recorded->calls == 0 && slot->state != BOARD_ABSENT &&
                               slot->events >= recorded->events);
}

static bool ends_as_recorded(const BoardSlot *slot, const RankSummary *recorded)
{
    const Ending *ending = &slot->status.ending;
    return slot->exhausted && ending->kind == recorded->ending && ending->code == recorded->code &&
           (slot->status.finalized != 0) == recorded->finalized;
}

/* Past the end of a record that just stops, a rank may end in any way. */
static bool has_left(const BoardSlot *slot, const RankSummary *recorded, bool job_ended)
{
    if (slot->state == BOARD_DIVERGED)
        return true;
    /* A crash that goes through the program's own handler is not held. */
    bool ended = slot->state == BOARD_FINISHED || slot->state == BOARD_FAILED ||
                 (job_ended && format_status_failed(&slot->status));
    if (!ended || slot->status.ending.kind == ENDING_KILLED)
        return false;
    return was_killed(recorded) ? !is_exhausted(slot, recorded) : !ends_as_recorded(slot, recorded);
}

static bool was_inside(const RankSummary *recorded)
{
    for (size_t i = 0; i < recorded->thread_count; i++)
        if (recorded->threads[i].state == ACTIVITY_INSIDE)
            return true;
    return false;
}

/* A rank that was killed in its own code may never make another call. */
static bool is_at_end(const BoardSlot *slot, const RankSummary *recorded)
{
    return slot->state > BOARD_RUNNING ||
           (is_exhausted(slot, recorded) && (was_inside(recorded) || !tool_stall_is_inside(slot)));
}

typedef struct {
    int present, held, at_end, finished, cut;
    int left;   /* the first rank that left the record, or -1 */
    int behind; /* the first rank that is not at its end, or -1 */
} Tally;

static Tally count_ranks(const Evidence *evidence)
{
    Tally tally = {.left = -1, .behind = -1};
    for (int rank = evidence->summary->record->size; rank-- > 0;) {
        const BoardSlot *slot = &evidence->slots[rank];
        const RankSummary *recorded = &evidence->summary->ranks[rank];
        bool at_end = is_at_end(slot, recorded);
        tally.present += slot->state != BOARD_ABSENT;
        tally.held += slot->state > BOARD_RUNNING;
        tally.at_end += at_end;
        tally.finished += slot->state == BOARD_FINISHED || (at_end && slot->status.finalized);
        tally.cut += at_end && is_cut(recorded);
        if (!at_end)
            tally.behind = rank;
        /* A later failure may have come from the first, and need not come again. */
        bool survived = rank == evidence->summary->first_failed && recorded->failed &&
                        !is_cut(recorded) && slot->state == BOARD_PARKED && slot->exhausted;
        if (survived || has_left(slot, recorded, evidence->job->ended))
            tally.left = rank;
    }
    return tally;
}

static Verdict verdict_of(VerdictKind kind, int status, int rank)
{
    return (Verdict){.kind = kind, .status = status, .rank = rank};
}

/* The verdict on a replay that has kept to the record and can go no further. */
static Verdict conclude(const RunSummary *summary, bool failure_reached)
{
    if (summary->outcome == OUTCOME_HUNG)
        return verdict_of(VERDICT_HUNG, EXIT_HANG, -1);
    if (failure_reached)
        return verdict_of(VERDICT_FAILED, summary->status, summary->first_failed);
    return verdict_of(VERDICT_CUT,
                      summary->outcome == OUTCOME_KILLED ? summary->status : EXIT_MPIRR, -1);
}

static Verdict judge_ended(const Evidence *evidence, const Tally *tally)
{
    const RunSummary *summary = evidence->summary;
    int size = summary->record->size;
    int status = evidence->job->status;
    int first = summary->first_failed;
    if (tally->present == 0)
        return verdict_of(VERDICT_ERROR, EXIT_MPIRR, -1);
    if (tally->finished == size &&
        (summary->outcome == OUTCOME_FINISHED || summary->outcome == OUTCOME_UNKNOWN)) {
        bool differs = evidence->is_recorded_command &&
                       status != format_meta_number(&summary->record->job, "status", status);
        return differs ? verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, -1)
                       : verdict_of(VERDICT_FINISHED, status, -1);
    }
    /* A rank that calls _exit leaves no ending, then or now. */
    if (first >= 0 && evidence->slots[first].state != BOARD_PARKED &&
        ends_as_recorded(&evidence->slots[first], &summary->ranks[first]))
        return conclude(summary, true);
    if (tally->at_end == size && summary->outcome != OUTCOME_FINISHED &&
        summary->outcome != OUTCOME_FAILED)
        return conclude(summary, false);
    return verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, -1);
}

static Verdict judge_running(const Evidence *evidence, const Tally *tally)
{
    const RunSummary *summary = evidence->summary;
    const Stall *stall = evidence->stall;
    int size = summary->record->size;
    int first = summary->first_failed;
    bool must_fail = first >= 0 && summary->ranks[first].failed;
    bool has_failed = must_fail && evidence->slots[first].state > BOARD_RUNNING &&
                      ends_as_recorded(&evidence->slots[first], &summary->ranks[first]);
    bool arrived = tally->held == size || (tally->at_end == size && stall->still >= SETTLING);
    bool blocked = stall->quiet >= LAST_STEPS;

    /* What follows the last MPI_Finalize is the command's own business. */
    if (tally->finished == size && summary->outcome != OUTCOME_KILLED && !has_failed &&
        summary->outcome != OUTCOME_HUNG)
        return verdict_of(VERDICT_NONE, 0, -1);
    if (has_failed && (arrived || blocked))
        return conclude(summary, true);
    if (arrived && !must_fail && summary->outcome != OUTCOME_FINISHED)
        return conclude(summary, false);
    if (tally->cut > 0 && (blocked || tally->held == size))
        return verdict_of(VERDICT_CUT, EXIT_MPIRR, -1);
    if (stall->quiet >= STALL)
        return verdict_of(VERDICT_STALLED, EXIT_MPIRR, tally->behind);
    return verdict_of(VERDICT_NONE, 0, -1);
}

Verdict tool_verdict_judge(const Evidence *evidence)
{
    const Job *job = evidence->job;
    if (job->interrupted)
        return verdict_of(VERDICT_INTERRUPTED, SHELL_SIGNAL_BASE + job->interrupted, -1);
    Tally tally = count_ranks(evidence);
    if (tally.left >= 0)
        return verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, tally.left);
    return job->ended ? judge_ended(evidence, &tally) : judge_running(evidence, &tally);
}
