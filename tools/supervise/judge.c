#include "tools/supervise/judge.h"

#include "libbase/support.h"

/* Seconds. Ranks get a moment to write their output, and a little longer to get as far as they
 * can once the verdict is certain. */
static const double SETTLING = 0.5, LAST_STEPS = 1, STALL = 5;

bool tool_judge_hang(const Observation *job, double timeout)
{
    return timeout > 0 && job->idle >= timeout && !job->ended;
}

static bool is_cut(const RankSummary *recorded)
{
    return recorded->damage != DAMAGE_NONE || recorded->stopped_errno;
}

static bool was_killed(const RankSummary *recorded)
{
    return is_cut(recorded) || format_ending_is_kill(recorded->ending);
}

/* A damaged file has lost the number of its rank's last call. */
static bool is_exhausted(const RankSnapshot *now, const RankSummary *recorded)
{
    return now->exhausted ||
           (recorded->calls == 0 && now->state != BOARD_ABSENT && now->events >= recorded->events);
}

static bool ends_as_recorded(const RankSnapshot *now, const RankSummary *recorded)
{
    return now->exhausted && now->ending == recorded->ending && now->code == recorded->code &&
           now->finalized == recorded->finalized && now->raised == recorded->raised;
}

/* Past the end of a record that just stops, a rank may end in any way. */
static bool has_diverged(const RankSnapshot *now, const RankSummary *recorded, bool job_ended)
{
    if (now->state == BOARD_DIVERGED)
        return true;
    /* A crash that goes through the program's own handler is not held. */
    bool ended =
        now->state == BOARD_FINISHED || now->state == BOARD_FAILED || (job_ended && now->failed);
    if (!ended || now->ending == ENDING_KILLED)
        return false;
    return was_killed(recorded) ? !is_exhausted(now, recorded) : !ends_as_recorded(now, recorded);
}

static bool was_inside(const RankSummary *recorded)
{
    for (size_t i = 0; i < recorded->thread_count; i++)
        if (recorded->threads[i].state == ACTIVITY_INSIDE)
            return true;
    return false;
}

/* A rank that was killed in its own code may never make another call. */
static bool is_at_end(const RankSnapshot *now, const RankSummary *recorded)
{
    return now->state > BOARD_RUNNING ||
           (is_exhausted(now, recorded) && !now->threads_behind &&
            now->raised >= recorded->raised && (was_inside(recorded) || now->threads_in_mpi == 0));
}

typedef struct {
    int present, held, at_end, finished, cut;
    int diverged; /* the first rank that left the record, or -1 */
    int behind;   /* the first rank that is not at its end, or -1 */
} RankCounts;

static RankCounts count_ranks(const Observation *job, const RunSummary *summary)
{
    RankCounts counts = {.diverged = -1, .behind = -1};
    for (int rank = job->size; rank-- > 0;) {
        const RankSnapshot *now = &job->ranks[rank];
        const RankSummary *recorded = &summary->ranks[rank];
        bool at_end = is_at_end(now, recorded);
        counts.present += now->state != BOARD_ABSENT;
        counts.held += now->state > BOARD_RUNNING;
        counts.at_end += at_end;
        counts.finished += now->state == BOARD_FINISHED || (at_end && now->finalized);
        counts.cut += at_end && is_cut(recorded);
        if (!at_end)
            counts.behind = rank;
        /* A later failure may have come from the first, and need not come again. */
        bool survived = rank == summary->first_failed && recorded->failed && !is_cut(recorded) &&
                        now->state == BOARD_PARKED && now->exhausted;
        if (survived || has_diverged(now, recorded, job->ended))
            counts.diverged = rank;
    }
    return counts;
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
    /* A rank that was to raise an exception has checked that it did. */
    if (failure_reached ||
        (summary->first_failed >= 0 && summary->ranks[summary->first_failed].raised))
        return verdict_of(VERDICT_FAILED, summary->status, summary->first_failed);
    return verdict_of(VERDICT_CUT,
                      summary->outcome == OUTCOME_KILLED ? summary->status : EXIT_MPIRR, -1);
}

static Verdict judge_ended(const Observation *job, const RunSummary *summary,
                           const RankCounts *counts, int expected_status)
{
    int size = job->size;
    int status = job->status;
    int first = summary->first_failed;
    if (counts->present == 0)
        return verdict_of(VERDICT_ERROR, EXIT_MPIRR, -1);
    if (counts->finished == size &&
        (summary->outcome == OUTCOME_FINISHED || summary->outcome == OUTCOME_UNKNOWN)) {
        bool differs = expected_status >= 0 && status != expected_status;
        return differs ? verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, -1)
                       : verdict_of(VERDICT_FINISHED, status, -1);
    }
    /* A rank that vanishes leaves no ending, then or now. */
    if (first >= 0 && job->ranks[first].state != BOARD_PARKED &&
        ends_as_recorded(&job->ranks[first], &summary->ranks[first]))
        return conclude(summary, true);
    if (counts->at_end == size && summary->outcome != OUTCOME_FINISHED &&
        summary->outcome != OUTCOME_FAILED)
        return conclude(summary, false);
    return verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, -1);
}

static Verdict judge_running(const Observation *job, const RunSummary *summary,
                             const RankCounts *counts)
{
    int size = job->size;
    int first = summary->first_failed;
    bool must_fail = first >= 0 && summary->ranks[first].failed;
    bool has_failed = must_fail && job->ranks[first].state > BOARD_RUNNING &&
                      ends_as_recorded(&job->ranks[first], &summary->ranks[first]);
    bool arrived =
        counts->held == size || (counts->at_end == size && job->since_progress >= SETTLING);
    bool blocked = job->idle >= LAST_STEPS;

    /* What follows the last MPI_Finalize is the command's own business. */
    if (counts->finished == size && summary->outcome != OUTCOME_KILLED && !has_failed &&
        summary->outcome != OUTCOME_HUNG)
        return verdict_of(VERDICT_NONE, 0, -1);
    if (has_failed && (arrived || blocked))
        return conclude(summary, true);
    if (arrived && !must_fail && summary->outcome != OUTCOME_FINISHED)
        return conclude(summary, false);
    if (counts->cut > 0 && (blocked || counts->held == size))
        return verdict_of(VERDICT_CUT, EXIT_MPIRR, -1);
    if (job->idle >= STALL && summary->may_be_torn && counts->at_end > 0)
        return verdict_of(VERDICT_CUT, EXIT_MPIRR, -1);
    if (job->idle >= STALL)
        return verdict_of(VERDICT_STALLED, EXIT_MPIRR, counts->behind);
    return verdict_of(VERDICT_NONE, 0, -1);
}

static Verdict interruption(const Observation *job)
{
    return verdict_of(VERDICT_INTERRUPTED, SHELL_SIGNAL_BASE + job->interrupted, -1);
}

Verdict tool_judge_replay(const Observation *job, const RunSummary *recorded, int expected_status)
{
    if (job->interrupted)
        return interruption(job);
    RankCounts counts = count_ranks(job, recorded);
    if (counts.diverged >= 0)
        return verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, counts.diverged);
    return job->ended ? judge_ended(job, recorded, &counts, expected_status)
                      : judge_running(job, recorded, &counts);
}

void tool_judge_count(const Observation *job, Verdict *verdict)
{
    for (const RankSnapshot *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        verdict->calls += rank->calls;
        verdict->receives += rank->receives;
        verdict->payloads += rank->payloads;
        verdict->caveats |= rank->caveats;
    }
}

/* A rank alone waits for no message, so only the order of its threads can stall it. */
static Verdict judge_solo_running(const Observation *job, const SoloEnding *recorded)
{
    const RankSnapshot *now = job->ranks;
    if (now->state != BOARD_RUNNING)
        return verdict_of(VERDICT_NONE, 0, -1);
    if (now->exhausted && !now->threads_behind && recorded->may_never_end &&
        job->since_progress >= LAST_STEPS)
        return verdict_of(VERDICT_CUT, recorded->job_status, -1);
    if (now->awaits_thread && job->idle >= STALL)
        return verdict_of(VERDICT_STALLED, EXIT_MPIRR, -1);
    return verdict_of(VERDICT_NONE, 0, -1);
}

static Verdict judge_solo_ended(const Observation *job, const SoloEnding *recorded)
{
    const RankSnapshot *now = job->ranks;
    if (job->interrupted)
        return interruption(job);
    if (now->state == BOARD_ABSENT)
        return verdict_of(VERDICT_ERROR, EXIT_MPIRR, -1);
    if (now->state == BOARD_PARKED)
        return verdict_of(VERDICT_CUT, recorded->job_status, -1);
    bool may_end_anyhow = format_ending_is_kill(recorded->ending);
    bool ends_alike = now->ending == recorded->ending && now->code == recorded->code &&
                      now->finalized == recorded->finalized;
    if (now->state == BOARD_DIVERGED || !now->exhausted || !(may_end_anyhow || ends_alike))
        return verdict_of(VERDICT_DIVERGED, EXIT_MPIRR, -1);
    return verdict_of(now->failed || !now->finalized ? VERDICT_FAILED : VERDICT_FINISHED,
                      job->status, -1);
}

Verdict tool_judge_solo(const Observation *job, const SoloEnding *recorded)
{
    return job->ended ? judge_solo_ended(job, recorded) : judge_solo_running(job, recorded);
}
