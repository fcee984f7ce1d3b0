#include "tools/hunt/hunt.h"

#include <inttypes.h>

#include "tools/util/terminal.h"

enum { PASSING_ATTEMPTS = 5, SERIAL_ATTEMPTS = 3, ACTIVITY_LENGTH = 64 };

bool hunt_is_exhausted(const Hunt *hunt)
{
    const Explorer *explorer = &hunt->explorer;
    return explorer->matchings > 0 && !explorer->partial && explorer->alternative_count == 0;
}

static Steering chaos_for(const Hunt *hunt, uint64_t run)
{
    return (Steering){.chaos = true, .seed = base_hash(hunt->seed, 0) + run};
}

static bool is_directed_turn(const Hunt *hunt)
{
    const Explorer *explorer = &hunt->explorer;
    bool can_finish = !explorer->variations && !explorer->partial &&
                      explorer->alternative_count <= hunt->max_runs - hunt->runs;
    return hunt->strategy == STRATEGY_DIRECTED ||
           (hunt->strategy == STRATEGY_BOTH && (can_finish || hunt->runs % 2 == 1));
}

/* Returns whether to go on. */
static bool take(Hunt *hunt, Trial *trial)
{
    hunt->runs += trial->kind <= TRIAL_VOID;
    if (trial->kind == TRIAL_PASSED && trial->was_slow) {
        hunt->setup.hang_timeout *= 2;
        tool_progress_end();
        base_remark("run %" PRIu64 " was slow, not hung; the hang timeout is now %g s", hunt->runs,
                    hunt->setup.hang_timeout);
    }
    TrialKind kind = trial->kind;
    hunt->voided += kind == TRIAL_VOID;
    hunt->erred = kind == TRIAL_ERROR;
    if (kind == TRIAL_PASSED && hunt->strategy != STRATEGY_CHAOS)
        hunt_explorer_learn(&hunt->explorer, trial);
    hunt->has_threads |= trial->has_threads;
    hunt->serial_runs += trial->is_serial;
    hunt_handovers_learn(&hunt->handovers, &trial->notes, trial->is_serial);
    if (kind == TRIAL_FAILED)
        hunt->failing = trial;
    else if (kind == TRIAL_PASSED && !hunt->passing)
        hunt->passing = trial;
    else
        hunt_trial_free(trial);
    return kind == TRIAL_PASSED || kind == TRIAL_VOID;
}

/* Only a serial run shows which stores race. A hold must not be taken for a hang. */
static bool steer_threads(Hunt *hunt, Steering *steering, Hold *hold)
{
    if (!hunt->has_threads || hunt->strategy == STRATEGY_CHAOS)
        return false;
    if (!hunt->serial_runs)
        return steering->serial = true;
    steering->holds = hold;
    steering->hold_count = hunt_handovers_next(&hunt->handovers, hunt->setup.hang_timeout / 2, hold,
                                               &steering->serial);
    return steering->hold_count;
}

/* Of four runs, two are for threads, one for matches and one for chaos. False if none is left. */
static bool choose(Hunt *hunt, Steering *steering, Hold *hold)
{
    bool is_directed = is_directed_turn(hunt);
    bool threads_first = hunt->runs % 2 == 0 || hunt->runs == 1;
    if (threads_first && steer_threads(hunt, steering, hold))
        return true;
    if (hunt->has_threads && hunt->strategy == STRATEGY_BOTH)
        is_directed = hunt->runs % 4 != 1;
    if (is_directed)
        steering->plan = hunt_explorer_next(&hunt->explorer, &steering->retries);
    if (steering->plan || hunt->runs == 0 || (is_directed && steer_threads(hunt, steering, hold)))
        return true;
    *steering = chaos_for(hunt, hunt->runs);
    steering->serial = hunt->has_threads && hunt->chaos_runs++ % 2 == 1;
    return hunt->strategy != STRATEGY_DIRECTED;
}

/* A failure that rests on a data race replays only from a serial run. */
static void seek_serial_failure(Hunt *hunt, Steering steering)
{
    HuntSetup *setup = &hunt->setup;
    if (hunt->failing->is_serial || !hunt->failing->has_threads ||
        hunt_trial_confirm(setup, hunt->failing, true))
        return;
    setup->activity = "looking for the same failure in a serial run";
    setup->total = SERIAL_ATTEMPTS;
    steering.serial = true;
    for (setup->done = 0; !hunt->failing->is_serial && setup->done < setup->total; setup->done++) {
        Trial *trial = hunt_trial_run(setup, steering);
        bool is_better = hunt_trial_fails_alike(hunt->failing, trial);
        hunt_trial_free(is_better ? hunt->failing : trial);
        hunt->failing = is_better ? trial : hunt->failing;
    }
}

void hunt_search(Hunt *hunt)
{
    HuntSetup *setup = &hunt->setup;
    static char activity[ACTIVITY_LENGTH];
    hunt->explorer.seed = hunt->seed;
    for (bool going = true; going && hunt->runs < hunt->max_runs;) {
        Steering steering = {0};
        Hold hold;
        if (!choose(hunt, &steering, &hold))
            break;

        snprintf(activity, sizeof activity, "run %" PRIu64 " of %" PRIu64, hunt->runs + 1,
                 hunt->max_runs);
        setup->activity = activity;
        setup->done = hunt->runs;
        setup->total = hunt->max_runs;
        going = take(hunt, hunt_trial_run(setup, steering)) &&
                !(hunt_is_exhausted(hunt) && !hunt->explorer.variations);
        if (hunt->failing)
            seek_serial_failure(hunt, steering);
        hunt_schedule_free(steering.plan);
    }
    tool_progress_end();
}

void hunt_seek_passing(Hunt *hunt)
{
    HuntSetup *setup = &hunt->setup;
    setup->activity = "looking for a run that passes";
    setup->total = PASSING_ATTEMPTS;
    for (setup->done = 0; !hunt->passing && setup->done < setup->total; setup->done++) {
        Trial *trial =
            hunt_trial_run(setup, setup->done ? chaos_for(hunt, setup->done) : (Steering){0});
        if (trial->kind > TRIAL_VOID)
            setup->done = setup->total;
        if (trial->kind == TRIAL_PASSED)
            hunt->passing = trial;
        else
            hunt_trial_free(trial);
    }
    tool_progress_end();
}

void hunt_free(Hunt *hunt)
{
    hunt_trial_free(hunt->failing);
    hunt_trial_free(hunt->passing);
    hunt_handovers_free(&hunt->handovers);
    hunt_explorer_free(&hunt->explorer);
}
