#include "tools/analysis/races.h"

#include <stdlib.h>
#include <string.h>

#include "tools/analysis/grow.h"
#include "tools/analysis/past.h"
#include "tools/analysis/sweep.h"

/* What it takes to count into a group. */
typedef struct {
    uint32_t *send_by_site; /* 1 + an index in the group's sends, or 0 */
    uint32_t *counted;      /* for each send, the last receive that it was counted as a rival of */
} Tally;

typedef struct {
    Trace *trace;
    Races *races;
    Past failure;
    Map groups;
    Tally *tallies;
    uint32_t *rivals;
    RaceVisitor *visit;
    void *context;
} Finder;

static bool *new_rank_flags(const Trace *trace)
{
    return base_alloc((size_t)trace->size, sizeof(bool));
}

static size_t find_group(Finder *finder, const Race *race)
{
    const Trace *trace = finder->trace;
    Races *races = finder->races;
    const TraceSite *site =
        analysis_call_site(trace, race->rank, analysis_receive(trace, race->receive).post_call);
    MapEntry *entry = base_map_put(&finder->groups, site->place, base_pair(race->kind, site->call));
    if (!entry->number) {
        finder->tallies = analysis_grow(finder->tallies, races->group_count, sizeof(Tally));
        finder->tallies[races->group_count] =
            (Tally){base_alloc(trace->site_count, sizeof(uint32_t)),
                    base_alloc(trace->site_count, sizeof(uint32_t))};
        RaceGroup group = {.kind = race->kind,
                           .place = site->place,
                           .call = site->call,
                           .ranks = new_rank_flags(trace),
                           .example.rivals = base_alloc((size_t)trace->size, sizeof(uint32_t))};
        entry->number = 1 + ANALYSIS_APPEND(races->groups, races->group_count, group);
    }
    return entry->number - 1;
}

static size_t add_send(const Trace *trace, RaceGroup *group, Tally *tally, const TraceSite *site)
{
    for (size_t i = 0; i < group->send_count; i++)
        if (group->sends[i].place == site->place && group->sends[i].call == site->call)
            return i;
    tally->counted[group->send_count] = TRACE_NONE;
    RaceSend send = {.place = site->place, .call = site->call, .senders = new_rank_flags(trace)};
    return ANALYSIS_APPEND(group->sends, group->send_count, send);
}

static inline size_t find_send(const Trace *trace, RaceGroup *group, Tally *tally, uint32_t site)
{
    if (UNLIKELY(!tally->send_by_site[site]))
        tally->send_by_site[site] =
            1 + (uint32_t)add_send(trace, group, tally, &trace->sites[site]);
    return tally->send_by_site[site] - 1;
}

static uint64_t race_time(const Trace *trace, const Race *race)
{
    return analysis_call(trace, race->rank, analysis_receive(trace, race->receive).post_call).start;
}

/* Negative if `a` is the better place to start looking for the bug. */
static int compare_races(const Trace *trace, const Race *a, const Race *b)
{
    if (a->before_failure != b->before_failure)
        return a->before_failure ? -1 : 1;
    uint64_t time_a = race_time(trace, a);
    uint64_t time_b = race_time(trace, b);
    bool earlier = time_a != time_b ? time_a < time_b : a->receive < b->receive;
    return earlier != a->before_failure ? -1 : 1;
}

/* Neighbouring rivals mostly come from one site. */
static void count_rivals(Finder *finder, RaceGroup *group, Tally *tally, const Race *race,
                         const Rival *rivals)
{
    uint32_t *messages = finder->rivals;
    for (const Rival *rival = rivals, *end = rivals + race->rival_count; rival < end;) {
        uint32_t site = rival->site;
        size_t send = find_send(finder->trace, group, tally, site);
        group->sends[send].rivalled += tally->counted[send] != race->receive;
        tally->counted[send] = race->receive;
        for (bool *senders = group->sends[send].senders; rival < end && rival->site == site;
             rival++) {
            senders[rival->sender] = true;
            *messages++ = rival->message;
        }
    }
}

static void count_race(Race *race, const Rival *rivals, void *context)
{
    Finder *finder = context;
    Trace *trace = finder->trace;
    TraceReceive receive = analysis_receive(trace, race->receive);
    size_t index = find_group(finder, race);
    RaceGroup *group = &finder->races->groups[index];
    Tally *tally = &finder->tallies[index];
    count_rivals(finder, group, tally, race, rivals);
    if (receive.message != TRACE_NONE) {
        TraceMessage message = analysis_message(trace, receive.message);
        size_t send = find_send(trace, group, tally,
                                analysis_call(trace, message.sender, message.send_call).site);
        group->sends[send].matched++;
    }

    race->rivals = finder->rivals;
    race->before_failure = finder->failure.matches[race->receive];
    if (!group->count || compare_races(trace, race, &group->example) < 0) {
        uint32_t *kept = (uint32_t *)group->example.rivals;
        group->example = *race;
        group->example.rivals = memcpy(kept, race->rivals, race->rival_count * sizeof *kept);
    }
    trace->receives.flags[race->receive] |= RECEIVE_RACES;
    group->ranks[race->rank] = true;
    group->count++;
    group->before_failure += race->before_failure;
    finder->races->count++;
    if (finder->visit)
        finder->visit(race, finder->context);
}

static int compare_groups(const void *left, const void *right, void *trace)
{
    return compare_races(trace, &((const RaceGroup *)left)->example,
                         &((const RaceGroup *)right)->example);
}

static int compare_sends(const void *left, const void *right)
{
    const RaceSend *a = left;
    const RaceSend *b = right;
    if (a->rivalled != b->rivalled)
        return a->rivalled > b->rivalled ? -1 : 1;
    return a->place != b->place ? (a->place < b->place ? -1 : 1) : a->call - b->call;
}

static void find_choices(const Trace *trace, const Past *failure, Races *races)
{
    Map groups = {0};
    for (int rank = 0; rank < trace->size; rank++) {
        for (uint32_t call = 0; call < trace->ranks[rank].call_count; call++) {
            const TraceSite *site = analysis_call_site(trace, rank, call);
            if (!(site->flags & SITE_CHOICE))
                continue;
            MapEntry *entry = base_map_put(&groups, site->place, site->call);
            if (!entry->number)
                entry->number = 1 + ANALYSIS_APPEND(races->choices, races->choice_count,
                                                    (ChoiceGroup){.place = site->place,
                                                                  .call = site->call,
                                                                  .ranks = new_rank_flags(trace)});
            ChoiceGroup *group = &races->choices[entry->number - 1];
            group->ranks[rank] = true;
            group->count++;
            group->before_failure +=
                analysis_past_has(failure, (Point){rank, analysis_end_point(call)});
        }
    }
    base_map_clear(&groups);
}

static void find_unsearched(const Trace *trace, Races *races)
{
    for (uint32_t i = 0; i < trace->site_count; i++) {
        Shape shape = format_call_info(trace->sites[i].call)->shape;
        races->has_one_sided |= shape >= SHAPE_WIN_CREATE && shape <= SHAPE_ATOMIC;
        races->has_failed_polls |= (trace->sites[i].flags & SITE_POLLS) != 0;
    }
}

void analysis_races_find(Trace *trace, RaceVisitor *visit, void *context, Races *races)
{
    *races = (Races){0};
    find_unsearched(trace, races);
    Finder finder = {.trace = trace,
                     .races = races,
                     .rivals = base_alloc((size_t)trace->size, sizeof *finder.rivals),
                     .visit = visit,
                     .context = context};
    for (uint32_t i = 0; i < trace->receive_count; i++)
        races->wildcards += analysis_receive(trace, i).source == WILDCARD;
    analysis_past_of_failure(&finder.failure, trace);
    analysis_sweep_run(trace, count_race, &finder);
    find_choices(trace, &finder.failure, races);
    for (size_t i = 0; i < races->group_count; i++) {
        RaceGroup *group = &races->groups[i];
        qsort(group->sends, group->send_count, sizeof *group->sends, compare_sends);
        free(finder.tallies[i].send_by_site);
        free(finder.tallies[i].counted);
    }
    if (races->group_count)
        qsort_r(races->groups, races->group_count, sizeof *races->groups, compare_groups, trace);
    analysis_past_close(&finder.failure);
    base_map_clear(&finder.groups);
    free(finder.tallies);
    free(finder.rivals);
}

void analysis_races_free(Races *races)
{
    for (size_t i = 0; i < races->group_count; i++) {
        RaceGroup *group = &races->groups[i];
        for (size_t j = 0; j < group->send_count; j++)
            free(group->sends[j].senders);
        free(group->sends);
        free(group->ranks);
        free((uint32_t *)group->example.rivals);
    }
    for (size_t i = 0; i < races->choice_count; i++)
        free(races->choices[i].ranks);
    free(races->groups);
    free(races->choices);
}
