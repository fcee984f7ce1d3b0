/* Seeded delays, and seeded choices among what is ready.
 *
 * Delays are dealt out by call site: the chance of one falls as 1/N with the site's Nth visit. So
 * rare code is shaken as hard as a hot loop, and a long run is delayed little more than a short
 * one. A poll that could succeed is never made to fail.
 */
#include <sys/param.h>

#include "libbase/kernel.h"
#include "librecord/steer/call.h"
#include "libshim/os/look.h"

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
static const Odds HOLD_ODDS = {0.75, 1};

/* A run has one profile on all ranks. Delays everywhere would mostly cancel out. */
static const struct {
    bool holds_choices, delays_others;
} profiles[] = {{true, false}, {true, false}, {true, true}, {false, true}};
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

static uint64_t draw_length(Site *site)
{
    return steering.chaos.typical_delay / 2 + draw(&site->random) % steering.chaos.typical_delay;
}

static bool is_afforded(uint64_t length)
{
    if (steering.chaos.delayed >= ALLOWANCE + (steer_now() - steering.chaos.began) / SHARE)
        return false;
    steering.chaos.delayed += length;
    return true;
}

static void delay(const SteeredCall *steered, Site *site, bool is_choice)
{
    site->visits++;
    bool is_long = is_drawn(site, is_choice ? CHOICE_ODDS : OTHER_ODDS) &&
                   (is_choice ? profiles[steering.chaos.profile].holds_choices
                              : profiles[steering.chaos.profile].delays_others);
    uint64_t length = draw_length(site);
    if (is_long && is_afforded(length))
        steer_hold(steered, steer_call_progress, length);
    else if (is_drawn(site, JITTER_ODDS))
        steer_hold(steered, NULL, length % MILLISECOND);
}

/* A pause is a delay in the program's own code. It may come in a signal handler or in malloc, so it
 * takes no lock and allocates nothing, and sites share counters. Returns its length, or 0. */
static uint64_t draw_pause(uint64_t key)
{
    if (!profiles[steering.chaos.profile].delays_others)
        return 0;
    uint64_t visits = ++steering.chaos.pause_visits[base_hash(key, 0) % PAUSE_SITES];
    Site site = {.visits = visits, .random = steering.chaos.rank_seed + base_hash(key, visits)};
    uint64_t length = draw_length(&site);
    return is_drawn(&site, OTHER_ODDS) && is_afforded(length) ? length : 0;
}

/* Holds of all threads would mostly cancel out too, so a run holds only at some sites. */
uint64_t steer_chaos_draw_hold(uint64_t key, uint64_t visit, bool is_likely)
{
    enum { UNLIKELY_SHARE = 8 };
    Site site = {.visits = visit, .random = steering.chaos.rank_seed + key};
    if (draw(&site.random) % (is_likely ? 2 : UNLIKELY_SHARE))
        return 0;
    site.random += visit;
    uint64_t length = draw_length(&site);
    return is_drawn(&site, HOLD_ODDS) && is_afforded(length) ? length : 0;
}

static void sleep_for(uint64_t length)
{
    KERNEL(nanosleep, &(struct timespec){.tv_nsec = (long)length}, NULL);
}

/* A rank that polls would seem to wait for others meanwhile, and its polls are delayed anyway. */
static void pause_before_look(uint64_t key)
{
    uint64_t length = shim_activity()->state == ACTIVITY_POLLING ? 0 : draw_pause(key);
    if (length)
        sleep_for(length);
}

/* Ranks leave a collective at nearly the same time, and programs come to rely on that. */
void steer_chaos_linger(const SteeredCall *steered)
{
    const Call *call = steered->call;
    if (steered->shape != SHAPE_COLLECTIVE && steered->shape != SHAPE_COMM_CREATE)
        return;
    uint64_t length = draw_pause(base_pair(call->id, (int32_t)((Word)call->caller & PAGE_MASK)));
    if (!length)
        return;
    shim_activity()->state = ACTIVITY_RETURNED;
    shim_activity()->need_count = 0;
    shim_unlock();
    sleep_for(length);
    shim_lock();
}

static int count_sources(MPI_Comm comm)
{
    int is_inter;
    int count;
    REAL(MPI_Comm_test_inter)(comm, &is_inter);
    (is_inter ? REAL(MPI_Comm_remote_size) : REAL(MPI_Comm_size))(comm, &count);
    return count;
}

static bool has_message(const SteeredCall *steered, int source)
{
    return steer_call_probe(steered, source) == source;
}

static bool has_completed(const SteeredCall *steered, int index)
{
    MPI_Request handle = steered->completion.requests[index];
    return steer_request_is_active(handle) && steer_request_is_complete(handle);
}

/* One of the numbers below `count` that is ready and is not `shunned`, or else `shunned`. */
static int choose(const SteeredCall *steered, Site *site, int count, int avoided,
                  bool (*is_ready)(const SteeredCall *, int))
{
    uint64_t random = draw(&site->random);
    uint64_t first = draw(&random) % (uint64_t)count;
    uint64_t ready = 0;
    int chosen = avoided;
    for (int i = 0; i < MIN(count, CANDIDATES); i++) {
        int candidate = (int)((first + (uint64_t)i) % (uint64_t)count);
        if (candidate != avoided && is_ready(steered, candidate) && draw(&random) % ++ready == 0)
            chosen = candidate;
    }
    return chosen;
}

/* What MPI would have chosen is what plain runs try already, so it gets less than its share. */
static void choose_source(SteeredCall *steered, Site *site)
{
    int natural = steer_call_probe(steered, MPI_ANY_SOURCE);
    if (natural != CHOICE_NO_SOURCE)
        steered->source = choose(steered, site, count_sources(steered->wanted.comm),
                                 draw(&site->random) % 2 ? natural : CHOICE_NO_SOURCE, has_message);
}

static void choose_request(SteeredCall *steered, Site *site)
{
    steered->chosen = choose(steered, site, steered->completion.count, -1, has_completed);
    steered->indices = &steered->chosen;
    steered->index_count = steered->chosen >= 0;
}

void steer_chaos_decide(SteeredCall *steered)
{
    if (!format_shape_is_point_to_point(steered->shape) && steered->shape != SHAPE_COLLECTIVE)
        return;
    Site *site = site_of(steered->call);
    bool is_wildcard = steered->receives && steered->wanted.peer == MPI_ANY_SOURCE;
    bool is_choice = is_wildcard || steered->polls || steered->shape == SHAPE_CANCEL ||
                     (steered->completes && steered->completion.form >= FORM_ANY);

    /* A loop of failing polls is one visit. */
    if (!steered->polls || site->position != steered->position + 1)
        delay(steered, site, is_choice);
    site->position = steered->position + 1;

    if (is_wildcard)
        choose_source(steered, site);
    else if (steered->completes && steered->completion.form == FORM_ANY)
        choose_request(steered, site);
}

void steer_chaos_start(uint64_t seed)
{
    steering.chaos.profile = draw(&seed) % COUNT_OF(profiles);
    steering.chaos.typical_delay =
        (uint64_t)delay_milliseconds[draw(&seed) % COUNT_OF(delay_milliseconds)] * MILLISECOND;
    seed = draw(&seed) + (uint64_t)shim_mpi.world.rank;
    steering.chaos.rank_seed = draw(&seed);
    steering.chaos.began = steer_now();
    shim_look_observer = steering.has_chaos ? pause_before_look : NULL;
}
