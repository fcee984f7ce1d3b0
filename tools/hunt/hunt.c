#include "tools/hunt/hunt.h"

#include <inttypes.h>

#include "tools/util/terminal.h"

enum { PASSING_ATTEMPTS = 5, ACTIVITY_LENGTH = 64 };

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
    if (kind == TRIAL_FAILED)
        hunt->failing = trial;
    else if (kind == TRIAL_PASSED && !hunt->passing)
        hunt->passing = trial;
    else
        hunt_trial_free(trial);
    return kind == TRIAL_PASSED || kind == TRIAL_VOID;
}

void hunt_search(Hunt *hunt)
{
    HuntSetup *setup = &hunt->setup;
    static char activity[ACTIVITY_LENGTH];
    hunt->explorer.seed = hunt->seed;
    for (bool going = true; going && hunt->runs < hunt->max_runs;) {
        Steering steering = {0};
        Schedule *plan =
            is_directed_turn(hunt) ? hunt_explorer_next(&hunt->explorer, &steering.retries) : NULL;
        if (plan)
            steering.plan = plan;
        else if (hunt->runs > 0 && hunt->strategy == STRATEGY_DIRECTED)
            break;
        else if (hunt->runs > 0)
            steering = chaos_for(hunt, hunt->runs);

        snprintf(activity, sizeof activity, "run %" PRIu64 " of %" PRIu64, hunt->runs + 1,
                 hunt->max_runs);
        setup->activity = activity;
        setup->done = hunt->runs;
        setup->total = hunt->max_runs;
        going = take(hunt, hunt_trial_run(setup, steering)) &&
                !(hunt_is_exhausted(hunt) && !hunt->explorer.variations);
        hunt_schedule_free(plan);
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
    hunt_explorer_free(&hunt->explorer);
}
