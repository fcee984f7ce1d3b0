/* Seeded delays, and seeded choices among what is ready.
 *
 * Delays are dealt out by call site: the chance of one falls as 1/N with the site's Nth visit. So
 * rare code is shaken as hard as a hot loop, and a long run is delayed little more than a short
 * one. A poll that could succeed is never made to fail.
 */
#include <sys/param.h>

#include "librecord/steer/turn.h"

enum {
    CANDIDATES = 64, /* the most sources or requests looked at for one choice */
    PAGE_MASK = 0xfff,
    /* Long delays stop while they exceed this plus a share of the run so far. */
    ALLOWANCE = 600 * MILLISECOND,
    SHARE = 4,
};

/* A site's Nth visit is delayed with a chance of `visits` / N, but of `most` at the most. */
typedef struct {
    double most, visits;
} Odds;

static const Odds CHOICE_ODDS = {0.5, 1.5}, OTHER_ODDS = {0.25, 0.75}, JITTER_ODDS = {0.125, 32};

/* A run is of one temper on all ranks. Delays everywhere would mostly cancel out. */
static const struct {
    bool holds_choices, delays_others;
} tempers[] = {{true, false}, {true, false}, {true, true}, {false, true}};
static const int delay_milliseconds[] = {30, 100, 100, 200};

typedef struct {
    uint64_t visits, random;
    uint64_t position; /* 1 + that of its latest visit */
} Site;

/* SplitMix64. */
static uint64_t draw(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

void steer_chaos_start(uint64_t seed)
{
    steering.chaos.profile = draw(&seed) % COUNT_OF(tempers);
    steering.chaos.typical_delay =
        (uint64_t)delay_milliseconds[draw(&seed) % COUNT_OF(delay_milliseconds)] * MILLISECOND;
    seed = draw(&seed) + (uint64_t)shim_mpi.world.rank;
    steering.chaos.rank_seed = draw(&seed);
    steering.chaos.began = steer_now();
}

/* Of an address, only the place in its page is the same from run to run. */
static Site *site_of(const Call *call)
{
    MapEntry *entry = base_map_put(&steering.chaos.sites, (Word)call->caller, call->id);
    if (!entry->pointer) {
        Site *site = entry->pointer = base_alloc(1, sizeof *site);
        site->random =
            steering.chaos.rank_seed + base_hash((Word)call->caller & PAGE_MASK, call->id);
    }
    return entry->pointer;
}

static bool is_drawn(Site *site, Odds odds)
{
    double chance = MIN(odds.most, odds.visits / (double)site->visits);
    return (double)draw(&site->random) < chance * (double)UINT64_MAX;
}

static void delay(const Turn *turn, Site *site, bool is_choice)
{
    site->visits++;
    bool is_long = is_drawn(site, is_choice ? CHOICE_ODDS : OTHER_ODDS) &&
                   (is_choice ? tempers[steering.chaos.profile].holds_choices
                              : tempers[steering.chaos.profile].delays_others);
    uint64_t length =
        steering.chaos.typical_delay / 2 + draw(&site->random) % steering.chaos.typical_delay;
    if (is_long &&
        steering.chaos.delayed < ALLOWANCE + (steer_now() - steering.chaos.began) / SHARE) {
        steering.chaos.delayed += length;
        steer_hold(turn, steer_turn_progress, length);
    } else if (is_drawn(site, JITTER_ODDS)) {
        steer_hold(turn, NULL, length % MILLISECOND);
    }
}

static int count_sources(MPI_Comm comm)
{
    int is_inter;
    int count;
    REAL(MPI_Comm_test_inter)(comm, &is_inter);
    (is_inter ? REAL(MPI_Comm_remote_size) : REAL(MPI_Comm_size))(comm, &count);
    return count;
}

static bool has_message(const Turn *turn, int source)
{
    return steer_turn_probe(turn, source) == source;
}

static bool has_completed(const Turn *turn, int index)
{
    MPI_Request handle = turn->completion.requests[index];
    return steer_request_is_active(handle) && steer_request_is_complete(handle);
}

/* One of the numbers below `count` that is ready and is not `shunned`, or else `shunned`. */
static int choose(const Turn *turn, Site *site, int count, int shunned,
                  bool (*is_ready)(const Turn *, int))
{
    uint64_t random = draw(&site->random);
    uint64_t first = draw(&random) % (uint64_t)count;
    uint64_t ready = 0;
    int chosen = shunned;
    for (int i = 0; i < MIN(count, CANDIDATES); i++) {
        int candidate = (int)((first + (uint64_t)i) % (uint64_t)count);
        if (candidate != shunned && is_ready(turn, candidate) && draw(&random) % ++ready == 0)
            chosen = candidate;
    }
    return chosen;
}

/* What MPI would have chosen is what plain runs try already, so it gets less than its share. */
static void choose_source(Turn *turn, Site *site)
{
    int natural = steer_turn_probe(turn, MPI_ANY_SOURCE);
    if (natural != MOVE_NO_SOURCE)
        turn->source = choose(turn, site, count_sources(turn->wanted.comm),
                              draw(&site->random) % 2 ? natural : MOVE_NO_SOURCE, has_message);
}

static void choose_request(Turn *turn, Site *site)
{
    turn->chosen = choose(turn, site, turn->completion.count, -1, has_completed);
    turn->indices = &turn->chosen;
    turn->index_count = turn->chosen >= 0;
}

void steer_chaos_decide(Turn *turn)
{
    if (!format_shape_is_point_to_point(turn->shape) && turn->shape != SHAPE_COLLECTIVE)
        return;
    Site *site = site_of(turn->call);
    bool is_wildcard = turn->receives && turn->wanted.peer == MPI_ANY_SOURCE;
    bool is_choice = is_wildcard || turn->polls || turn->shape == SHAPE_CANCEL ||
                     (turn->completes && turn->completion.form >= FORM_ANY);

    /* A loop of failing polls is one visit. */
    if (!turn->polls || site->position != turn->position + 1)
        delay(turn, site, is_choice);
    site->position = turn->position + 1;

    if (is_wildcard)
        choose_source(turn, site);
    else if (turn->completes && turn->completion.form == FORM_ANY)
        choose_request(turn, site);
}
