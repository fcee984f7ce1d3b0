#include "tools/outcome/cycle.h"

#include <stdlib.h>

#include "libbase/support.h"

/* The order in which a rank's threads are tried. */
enum { TIER_LOCKED, TIER_IN_MPI, TIER_OTHER, TIERS };

/* A walk through the threads that one thread waits for. */
typedef struct {
    ThreadRef self;
    size_t need, member; /* the rank that is being gone through */
    size_t candidate;    /* counts that rank's threads, once for each tier */
} Visit;

typedef struct {
    RunSummary *summary;
    bool loose; /* a wait that any of several could end counts as a wait for each */
    size_t *first_of_rank;
    size_t *depths; /* by thread of the job: UNSEEN, DONE, or its place on the path from 1 */
    Visit *path;
} Search;

static const size_t UNSEEN = 0, DONE = SIZE_MAX;

static const ThreadSummary *thread_at(const RunSummary *summary, ThreadRef ref)
{
    return &summary->ranks[ref.rank].threads[ref.index];
}

static int tier_of(const ThreadSummary *thread)
{
    if (tool_thread_is_blocked(thread))
        return thread->has_holder && thread->wait != WAIT_JOIN ? TIER_LOCKED : TIER_OTHER;
    return TIER_IN_MPI;
}

static size_t count_awaited(const ThreadSummary *thread, const NeedSummary *need, bool loose)
{
    bool wildcard = need->need.kind == NEED_RECEIVE && need->need.peer == WILDCARD;
    if (!loose && (wildcard || (thread->needs_any && thread->need_count > 1)))
        return 0;
    if (wildcard)
        return (size_t)(need->comm->remote_size ? need->comm->remote_size : need->comm->size);
    return need->need.kind == NEED_COLLECTIVE ? need->absent_count : need->need.kind != NEED_OTHER;
}

static bool is_wildcard(const NeedSummary *need)
{
    return !need->absent && need->need.peer == WILDCARD;
}

static int awaited_rank(const NeedSummary *need, size_t member)
{
    if (need->absent)
        return need->absent[member];
    return is_wildcard(need) ? format_comm_peer(need->comm, (int32_t)member) : need->world_peer;
}

/* The next of a rank's threads, tier by tier. False at the end. */
static bool next_candidate(const RunSummary *summary, Visit *at, int rank, ThreadRef *next)
{
    size_t count = summary->ranks[rank].thread_count;
    while (at->candidate < TIERS * count) {
        size_t candidate = at->candidate++;
        *next = (ThreadRef){rank, candidate % count};
        if (tier_of(thread_at(summary, *next)) == (int)(candidate / count))
            return true;
    }
    return false;
}

/* A thread waits for itself only if it has named its own rank, and no other could answer. */
static bool could_answer(const RunSummary *summary, ThreadRef waiter, const NeedSummary *need,
                         ThreadRef other)
{
    const RankSummary *rank = &summary->ranks[other.rank];
    if (other.rank == waiter.rank && other.index == waiter.index)
        return !is_wildcard(need) && (rank->thread_count == 1 || !rank->any_thread_calls);
    return rank->any_thread_calls || thread_at(summary, other)->state != ACTIVITY_UNUSED;
}

static bool next_through_mpi(const Search *search, Visit *at, ThreadRef *next)
{
    const RunSummary *summary = search->summary;
    const ThreadSummary *thread = thread_at(summary, at->self);
    for (; at->need < thread->need_count; at->need++, at->member = 0) {
        const NeedSummary *need = &thread->needs[at->need];
        for (; at->member < count_awaited(thread, need, search->loose); at->member++) {
            int rank = awaited_rank(need, at->member);
            while (rank >= 0 && rank < summary->record->size &&
                   next_candidate(summary, at, rank, next))
                if (could_answer(summary, at->self, need, *next))
                    return true;
            at->candidate = 0;
        }
    }
    return false;
}

/* Those that wait for the same thing cannot give it. */
static bool could_wake(const Search *search, const RankSummary *rank, const ThreadSummary *waiter,
                       const ThreadSummary *other)
{
    if (waiter->has_holder)
        return other->thread == waiter->holder;
    if (other == waiter)
        return search->loose && rank->thread_count == 1;
    return search->loose && (other->wait != waiter->wait || other->object != waiter->object);
}

/* False at the end. */
static bool next_awaited(const Search *search, Visit *at, ThreadRef *next)
{
    const RunSummary *summary = search->summary;
    const RankSummary *rank = &summary->ranks[at->self.rank];
    const ThreadSummary *thread = thread_at(summary, at->self);
    if (rank->failed || thread->wait == WAIT_IDLE)
        return false;
    if (!tool_thread_is_blocked(thread))
        return next_through_mpi(search, at, next);
    while (next_candidate(summary, at, at->self.rank, next))
        if (could_wake(search, rank, thread, thread_at(summary, *next)))
            return true;
    return false;
}

/* The threads' cycle may pass through a rank more than once. That of the ranks does not. */
static void keep_ranks(RunSummary *summary, const Visit *path, size_t length)
{
    size_t *places = base_alloc((size_t)summary->record->size, sizeof *places);
    int *ranks = summary->cycle = base_alloc(length, sizeof *ranks);
    size_t count = 0;
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        int rank = path[i].self.rank;
        if (count && ranks[count - 1] == rank)
            continue;
        if (places[rank]) {
            start = places[rank] - 1;
            break;
        }
        ranks[count++] = rank;
        places[rank] = count;
    }
    for (size_t i = start; i < count; i++)
        ranks[summary->cycle_length++] = ranks[i];
    free(places);
}

static void keep_cycle(RunSummary *summary, const Visit *path, size_t length)
{
    keep_ranks(summary, path, length);
    bool leaves_mpi = false;
    for (size_t i = 0; i < length; i++)
        leaves_mpi |= tool_thread_is_blocked(thread_at(summary, path[i].self));
    if (!leaves_mpi)
        return;
    summary->thread_cycle = base_alloc(length, sizeof *summary->thread_cycle);
    summary->thread_cycle_length = length;
    for (size_t i = 0; i < length; i++)
        summary->thread_cycle[i] = path[i].self;
}

static size_t *depth_of(const Search *search, ThreadRef ref)
{
    return &search->depths[search->first_of_rank[ref.rank] + ref.index];
}

static void search_from(const Search *search, ThreadRef start)
{
    Visit *path = search->path;
    size_t depth = 0;
    if (*depth_of(search, start) == UNSEEN) {
        path[depth++] = (Visit){.self = start};
        *depth_of(search, start) = depth;
    }
    while (depth > 0 && !search->summary->cycle) {
        ThreadRef other;
        if (!next_awaited(search, &path[depth - 1], &other)) {
            *depth_of(search, path[--depth].self) = DONE;
        } else if (*depth_of(search, other) == UNSEEN) {
            path[depth++] = (Visit){.self = other};
            *depth_of(search, other) = depth;
        } else if (*depth_of(search, other) != DONE) {
            size_t first = *depth_of(search, other) - 1;
            keep_cycle(search->summary, &path[first], depth - first);
        }
    }
}

static void search_all(RunSummary *summary, bool loose)
{
    int size = summary->record->size;
    Search search = {summary, loose, .first_of_rank = base_alloc((size_t)size, sizeof(size_t))};
    size_t total = 0;
    for (int rank = 0; rank < size; rank++) {
        search.first_of_rank[rank] = total;
        total += summary->ranks[rank].thread_count;
    }
    search.depths = base_alloc(total, sizeof *search.depths);
    search.path = base_alloc(total, sizeof *search.path);
    for (int rank = 0; rank < size; rank++) {
        ThreadRef start;
        for (Visit all = {0}; !summary->cycle && next_candidate(summary, &all, rank, &start);)
            search_from(&search, start);
    }
    free(search.path);
    free(search.depths);
    free(search.first_of_rank);
}

void tool_cycle_find(RunSummary *summary, bool all_wait)
{
    search_all(summary, false);
    if (all_wait && !summary->cycle)
        search_all(summary, true);
}
