#include "tools/hunt/culprit.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/hunt/variations.h"

/* Up to this many suspects are each tried alone first, which finds a single culprit for sure. */
enum { FEW = 6 };

/* A culprit must bring this many failures in so many tries, and as many runs without it must bring
 * none. A failure that comes by itself, at whatever rate, passes at most 1.3% of checks.
 * So that chance gets few tries, a hunt checks one set of holds and one of choices at most. */
enum { CHECK_FAILURES = 4, CHECK_TRIES = 6, CHECK_MISSES = CHECK_TRIES - CHECK_FAILURES };

/* Where there are both holds and choices to suspect, the first kind leaves one experiment in so
 * many for the other. */
enum { SHARES = 3 };

typedef struct {
    HuntSetup *setup;
    Trial *failing, *passing;
    const Schedule *bad, *good;
    uint64_t limit; /* of setup->done, for this stage of the search */
    bool stopped;   /* an experiment was wanted and could not be made */
    bool is_broken; /* the latest was interrupted, or could not be run */

    /* If the suspects are these holds, and not choices. */
    Hold *holds;
    bool is_serial;
    ThreadNotes notes; /* of the latest experiment that failed */
} Search;

/* Whether timing decides the choice. */
static bool is_open(const RankSchedule *rank, size_t position)
{
    if (position >= rank->choice_count)
        return false;
    const ScheduleChoice *own = &rank->choices[position];
    return (own->is_wildcard && own->choice.source != CHOICE_NO_SOURCE) ||
           own->choice.source == CHOICE_CANCELLED || own->choice.count ||
           hunt_choice_polls(&own->choice);
}

/* A receive whose match the failing run never learnt is no difference. */
static bool differs(const RankSchedule *bad, const RankSchedule *good, size_t position)
{
    if (hunt_choice_agrees(bad, good, position))
        return false;
    if (is_open(bad, position))
        return true;
    if (!is_open(good, position))
        return false;
    const Choice *one = &bad->choices[position].choice;
    const Choice *other = &good->choices[position].choice;
    return one->call == other->call ? one->source != CHOICE_NO_SOURCE : hunt_choice_polls(other);
}

static Culprit list_differences(const Search *search, size_t per_rank)
{
    Culprit all = {0};
    if (!search->bad || !search->good || search->bad->size != search->good->size ||
        (search->bad->variations | search->good->variations) & VARIES_THREADS)
        return all;
    size_t capacity = 0;
    for (int rank = 0; rank < search->bad->size; rank++) {
        const RankSchedule *bad = &search->bad->ranks[rank];
        for (size_t i = 0, found = 0; i < bad->choice_count && found < per_rank; i++) {
            if (!differs(bad, &search->good->ranks[rank], i))
                continue;
            all.suspects = base_reserve(all.suspects, &capacity, all.count + 1, sizeof(Suspect));
            all.suspects[all.count++] = (Suspect){rank, (uint32_t)i};
            found++;
        }
    }
    return all;
}

/* After a forced choice, the passing run says nothing about a rank except where both runs agree. */
static Schedule *plan_for(const Search *search, const Suspect *suspects, size_t count)
{
    Schedule *plan = hunt_plan_new(search->bad->size);
    size_t next = 0;
    for (int rank = 0; rank < plan->size; rank++) {
        const RankSchedule *bad = &search->bad->ranks[rank];
        const RankSchedule *good = &search->good->ranks[rank];
        size_t first = next;
        for (size_t i = 0; i < MAX(bad->choice_count, good->choice_count); i++) {
            if (next < count && suspects[next].rank == rank && suspects[next].position == i) {
                hunt_plan_add(&plan->ranks[rank], bad, i, CHOICE_FORCED);
                next++;
            } else if (is_open(good, i) && (next == first || hunt_choice_agrees(bad, good, i))) {
                hunt_plan_add(&plan->ranks[rank], good, i, CHOICE_PREFERRED);
            }
        }
    }
    return plan;
}

/* A hold that never began had no part in a run. NULL stands for any hold. */
static bool has_begun(const ThreadNotes *notes, const Hold *hold)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].kind == NOTE_HOLD &&
            (!hold || control_hold_is_same(&notes->items[i].hold, hold)))
            return true;
    return false;
}

static Trial *run_with(const Search *search, const Suspect *suspects, size_t count)
{
    HuntSetup *setup = search->setup;
    Hold *holds = base_alloc(count, sizeof *holds);
    for (size_t i = 0; search->holds && i < count; i++)
        holds[i] = search->holds[suspects[i].position];
    Schedule *plan = search->holds ? NULL : plan_for(search, suspects, count);
    Trial *trial = hunt_trial_run(setup, (Steering){.plan = plan,
                                                    .holds = holds,
                                                    .hold_count = plan ? 0 : count,
                                                    .serial = search->is_serial});
    free(holds);
    hunt_schedule_free(plan);
    setup->done++;
    return trial;
}

static void begin_stage(Search *search, uint64_t limit)
{
    search->limit = limit;
    search->stopped = search->is_broken;
}

/* With no suspects, whether the failure comes by itself. */
static bool fails_with(Search *search, const Suspect *suspects, size_t count)
{
    search->stopped |= search->setup->done >= search->limit;
    if (search->stopped)
        return false;
    Trial *trial = run_with(search, suspects, count);
    search->is_broken = trial->kind == TRIAL_STOPPED || trial->kind == TRIAL_ERROR;
    search->stopped = search->is_broken;
    bool is_held = search->holds && count;
    bool fails = hunt_trial_fails_alike(search->failing, trial) &&
                 (!is_held || has_begun(&trial->notes, NULL));
    if (fails && is_held) {
        free(search->notes.items);
        search->notes = trial->notes;
        trial->notes = (ThreadNotes){0};
    }
    hunt_trial_free(trial);
    return fails;
}

/* Splits the suspects into parts, and keeps the first part, or all but it, that still fails. */
static bool shrink(Search *search, Culprit *culprit, size_t parts, bool keeps_part)
{
    Suspect *chosen = base_alloc(culprit->count, sizeof *chosen);
    for (size_t part = 0; part < parts && !search->stopped; part++) {
        size_t count = 0;
        for (size_t i = 0; i < culprit->count; i++)
            if ((i * parts / culprit->count == part) == keeps_part)
                chosen[count++] = culprit->suspects[i];
        if (fails_with(search, chosen, count)) {
            free(culprit->suspects);
            *culprit = (Culprit){.kind = culprit->kind, .suspects = chosen, .count = count};
            return true;
        }
    }
    free(chosen);
    return false;
}

static void narrow(Search *search, Culprit *culprit)
{
    for (size_t parts = 2; culprit->count > 1 && !search->stopped;) {
        parts = culprit->count <= FEW ? culprit->count : MIN(parts, culprit->count);
        if (shrink(search, culprit, parts, true))
            parts = 2;
        else if (parts > 2 && shrink(search, culprit, parts, false))
            parts--;
        else if (parts == culprit->count)
            break;
        else
            parts *= 2;
    }
    culprit->kind = search->stopped ? CULPRIT_SUFFICIENT : CULPRIT_MINIMAL;
}

/* Where the hunt does not decide everything, one failure may be chance. So this looks whether the
 * failure comes and goes with the culprit, in runs that do not count as experiments. */
static void check(Search *search, Culprit *culprit)
{
    HuntSetup *setup = search->setup;
    HuntSetup before = *setup;
    setup->activity = "checking the culprit";
    setup->done = 0;
    setup->total = 2 * (uint64_t)CHECK_TRIES;
    begin_stage(search, setup->total);
    int failures = 0;
    for (int tries = 1; failures < CHECK_FAILURES && culprit->kind != CULPRIT_DOUBTFUL; tries++) {
        failures += fails_with(search, culprit->suspects, culprit->count);
        if (tries - failures > CHECK_MISSES || fails_with(search, NULL, 0) || search->stopped)
            culprit->kind = CULPRIT_DOUBTFUL;
    }
    setup->activity = before.activity;
    setup->done = before.done;
    setup->total = before.total;
}

/* The overtaking that a hold led to, or else its beginning. */
static ThreadNote outcome_of(const ThreadNotes *notes, const Hold *hold)
{
    ThreadNote found = {*hold, .kind = NOTE_HOLD};
    for (const ThreadNote *it = notes->items; it < notes->items + notes->count; it++)
        if (it->kind != NOTE_HANDOVER && found.kind != NOTE_OVERTAKING &&
            control_hold_is_same(&it->hold, hold))
            found = *it;
    return found;
}

static void keep_begun(const Search *search, Culprit *culprit)
{
    size_t kept = 0;
    for (size_t i = 0; i < culprit->count; i++)
        if (has_begun(&search->notes, &search->holds[culprit->suspects[i].position]))
            culprit->suspects[kept++] = culprit->suspects[i];
    culprit->count = kept;
}

static Culprit blame_holds(Search *search, size_t count)
{
    Culprit culprit = {.suspects = base_alloc(count + 1, sizeof(Suspect)), .count = count};
    for (size_t i = 0; i < count; i++)
        culprit.suspects[i] = (Suspect){search->holds[i].rank, (uint32_t)i};
    if (!count || !fails_with(search, culprit.suspects, count)) {
        free(culprit.suspects);
        return (Culprit){0};
    }
    keep_begun(search, &culprit);
    /* A hold may miss, so a run that passes without one does not show that it is needed. */
    do {
        narrow(search, &culprit);
        keep_begun(search, &culprit);
    } while (culprit.count > 1 && !search->stopped);
    culprit.orders = base_alloc(culprit.count, sizeof(ThreadNote));
    for (size_t i = 0; i < culprit.count; i++)
        culprit.orders[i] =
            outcome_of(&search->notes, &search->holds[culprit.suspects[i].position]);
    check(search, &culprit);
    free(search->notes.items);
    search->notes = (ThreadNotes){0};
    return culprit;
}

static Culprit blame_own_holds(Search *search)
{
    size_t count;
    search->holds = hunt_trial_holds(search->failing, &count);
    search->is_serial = search->failing->is_serial;
    Culprit culprit = blame_holds(search, count);
    free(search->holds);
    search->holds = NULL;
    return culprit;
}

/* For threads that came to fail by themselves. */
static Culprit blame_next_hold(Search *search, Handovers *handovers)
{
    Hold hold;
    hunt_handovers_renew(handovers);
    if (!hunt_handovers_next(handovers, search->setup->hang_timeout / 2, &hold, &search->is_serial))
        return (Culprit){0};
    search->holds = &hold;
    Culprit culprit = blame_holds(search, 1);
    search->holds = NULL;
    return culprit;
}

/* A hold names its thread, and in another run other threads may do that work. So one that has come
 * to nothing is tried again, for as long as there are experiments. */
static Culprit blame_any_hold(Search *search, Handovers *handovers)
{
    Culprit culprit = {0};
    uint64_t done = UINT64_MAX;
    while (culprit.kind == CULPRIT_NONE && !search->stopped && done != search->setup->done) {
        done = search->setup->done;
        culprit = blame_own_holds(search);
        if (culprit.kind == CULPRIT_NONE)
            culprit = blame_next_hold(search, handovers);
    }
    return culprit;
}

/* Whether a run may end either way with the same choices. */
static bool has_chance(const Search *search)
{
    unsigned forced = VARIES_POLLS | VARIES_COMPLETIONS;
    return (search->bad->variations | search->good->variations) & ~forced;
}

static Culprit narrow_choices(Search *search, Culprit culprit)
{
    do
        narrow(search, &culprit);
    while (has_chance(search) && culprit.count > 1 && !search->stopped);
    if (has_chance(search))
        check(search, &culprit);
    return culprit;
}

/* A rank's later differences mostly follow from its `first`, so those are tried first. */
static Culprit blame_choices(Search *search, Culprit first)
{
    if (!first.count)
        return first;
    /* Tracing replays a run, which cannot be done after an interruption. */
    hunt_trial_trace(search->failing);
    hunt_trial_trace(search->passing);
    Culprit all = list_differences(search, SIZE_MAX);
    for (int misses = 0; misses <= (has_chance(search) ? CHECK_MISSES : 0); misses++) {
        if (fails_with(search, first.suspects, first.count)) {
            free(all.suspects);
            return narrow_choices(search, first);
        }
        if (all.count > first.count && fails_with(search, all.suspects, all.count)) {
            free(first.suspects);
            return narrow_choices(search, all);
        }
    }
    free(all.suspects);
    first.kind = CULPRIT_SUSPECTED;
    return first;
}

/* Frees the other. Of two that are equally sure, the first is kept. */
static Culprit surer_of(Culprit first, Culprit second)
{
    bool is_second = second.kind > first.kind;
    hunt_culprit_free(is_second ? &first : &second);
    return is_second ? second : first;
}

static Culprit blame(Search *search, Handovers *handovers, unsigned experiments)
{
    unsigned most = experiments - experiments / SHARES;
    Culprit choices = list_differences(search, 1);
    begin_stage(search, choices.count ? most : experiments);
    Culprit holds = blame_own_holds(search);
    if (holds.kind > CULPRIT_DOUBTFUL)
        return surer_of(choices, holds);
    bool has_more_holds = holds.kind == CULPRIT_NONE && search->failing->has_threads;
    begin_stage(search, has_more_holds ? most : experiments);
    choices = blame_choices(search, choices);
    begin_stage(search, experiments);
    if (holds.kind == CULPRIT_NONE && choices.kind <= CULPRIT_DOUBTFUL)
        holds = blame_any_hold(search, handovers);
    return surer_of(choices, holds);
}

Culprit hunt_culprit_find(HuntSetup *setup, Trial *failing, Trial *passing, Handovers *handovers,
                          unsigned experiments)
{
    Search search = {.setup = setup,
                     .failing = failing,
                     .passing = passing,
                     .bad = failing->schedule,
                     .good = passing->schedule};
    setup->activity = "narrowing down";
    setup->done = 0;
    setup->total = experiments;
    Culprit culprit = blame(&search, handovers, experiments);
    culprit.is_cut_short = search.is_broken;
    return culprit;
}

void hunt_culprit_free(Culprit *culprit)
{
    free(culprit->suspects);
    free(culprit->orders);
}
