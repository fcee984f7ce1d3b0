#include "tools/outcome/thread_text.h"

#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tools/util/text.h"

enum { MOST_NAMED = 3 };

/* `held` takes the name of the thread that is waited for. */
static const struct {
    const char *name, *text, *held;
} WAITS[WAIT_KINDS] = {
    [WAIT_IDLE] = {"idle", "between parallel regions", NULL},
    [WAIT_JOIN] = {"join", "waiting for a thread to end", "waiting for %s to end"},
    [WAIT_MUTEX] = {"mutex", "waiting for a mutex", "waiting for a mutex that %s holds"},
    [WAIT_RWLOCK] = {"rwlock", "waiting for a read-write lock",
                     "waiting for a read-write lock that %s holds"},
    [WAIT_SPINLOCK] = {"spinlock", "waiting for a spin lock",
                       "waiting for a spin lock that %s holds"},
    [WAIT_CRITICAL] = {"critical", "waiting to enter a critical section",
                       "waiting for %s to leave a critical section"},
    [WAIT_OMP_LOCK] = {"omp_lock", "waiting for an OpenMP lock",
                       "waiting for an OpenMP lock that %s holds"},
    [WAIT_ONCE] = {"once", "waiting for a one-time initialisation",
                   "waiting for %s to finish a one-time initialisation"},
    [WAIT_CONDITION] = {"condition", "waiting on a condition variable", NULL},
    [WAIT_SEMAPHORE] = {"semaphore", "waiting on a semaphore", NULL},
    [WAIT_BARRIER] = {"barrier", "waiting at a barrier", NULL},
    [WAIT_OMP_BARRIER] = {"omp_barrier", "waiting at an OpenMP barrier", NULL},
    [WAIT_ORDERED] = {"ordered", "waiting to enter an ordered region", NULL},
    [WAIT_TASKS] = {"tasks", "waiting for tasks", NULL},
    [WAIT_GIL] = {"gil", "waiting for Python's interpreter lock",
                  "waiting for Python's interpreter lock, which %s holds"},
    [WAIT_TURN] = {"turn", "waiting for its turn", "waiting for %s to go first, as recorded"},
};

const char *tool_thread_wait_name(WaitKind kind)
{
    return WAITS[kind].name;
}

static void print_need(FILE *out, const NeedSummary *wanted, uint16_t call)
{
    const Need *need = &wanted->need;
    if (need->kind == NEED_RECEIVE || need->kind == NEED_SEND) {
        if (wanted->world_peer == WILDCARD)
            fputs("a message from any source", out);
        else
            fprintf(out, need->kind == NEED_SEND ? "rank %d to receive" : "a message from rank %d",
                    wanted->world_peer);
        fprintf(out, need->tag == WILDCARD ? ", any tag" : ", tag %d", need->tag);
    } else if (wanted->absent_count) {
        tool_text_put(out, tool_text_ranks(wanted->absent, wanted->absent_count));
        fprintf(out, " to join%s%s", need->call == call ? "" : " ",
                need->call == call ? "" : format_call_name(need->call));
    } else {
        fprintf(out, "%s to complete", need->call == call ? "it" : format_call_name(need->call));
    }
    if (need->comm > COMM_ID_WORLD)
        fprintf(out, ", on %s", wanted->comm->name);
}

static void print_wait(FILE *out, const ThreadSummary *thread)
{
    const char *held = thread->has_holder ? WAITS[thread->wait].held : NULL;
    if (held) {
        const char *gap = strstr(held, "%s");
        fprintf(out, "%.*s", (int)(gap - held), held);
        tool_text_put(out, format_describe_thread(thread->holder));
        fputs(gap + strlen("%s"), out);
    } else {
        fputs(WAITS[thread->wait].text, out);
    }
    fputs(thread->is_timed ? ", with a time limit" : "", out);
}

static char *describe(const ThreadSummary *thread, bool detailed)
{
    Text text;
    FILE *out = tool_text_open(&text);
    bool polls = thread->state == ACTIVITY_POLLING && !tool_thread_is_blocked(thread);
    if (thread->wait != WAIT_NONE && !polls)
        print_wait(out, thread);
    else if (thread->state == ACTIVITY_UNUSED)
        fputs("in its own code", out);
    else
        fprintf(out,
                thread->state == ACTIVITY_INSIDE ? "in %s"
                : polls                          ? "polling with %s"
                                                 : "in its own code, after %s",
                format_call_name(thread->call));
    for (size_t i = 0; detailed && i < thread->need_count; i++) {
        fputs(i == 0 ? ", waiting for " : thread->needs_any ? "; or " : "; and ", out);
        print_need(out, &thread->needs[i], thread->call);
    }
    if (thread->place)
        tool_text_put(out, base_format(", at %s", thread->place));
    return tool_text_close(&text);
}

static bool is_worth_showing(const ThreadSummary *thread)
{
    return thread->wait != WAIT_IDLE &&
           (thread->state != ACTIVITY_UNUSED || thread->wait != WAIT_NONE || thread->place);
}

/* Names the threads that read as the one at `first` does, and takes their texts away. */
static void print_alike(FILE *out, const RankSummary *rank, char **texts, size_t first)
{
    size_t count = 0;
    for (size_t i = first; i < rank->thread_count; i++) {
        if (!texts[i] || strcmp(texts[i], texts[first]) != 0)
            continue;
        if (count++ < MOST_NAMED) {
            fputs(i == first ? "" : ", ", out);
            tool_text_put(out, format_describe_thread(rank->threads[i].thread));
        }
        if (i != first) {
            free(texts[i]);
            texts[i] = NULL;
        }
    }
    if (count > MOST_NAMED)
        fprintf(out, " and %zu more", count - MOST_NAMED);
    fputs(": ", out);
}

void tool_threads_print(FILE *out, const RankSummary *rank, bool detailed)
{
    char **texts = base_alloc(rank->thread_count, sizeof *texts);
    bool needs_names = false;
    for (size_t i = 0; i < rank->thread_count; i++) {
        const ThreadSummary *thread = &rank->threads[i];
        texts[i] = is_worth_showing(thread) ? describe(thread, detailed) : NULL;
        needs_names |= texts[i] && (thread->thread != 0 || thread->has_holder);
    }
    const char *separator = "";
    for (size_t i = 0; i < rank->thread_count; i++) {
        if (!texts[i])
            continue;
        fputs(separator, out);
        separator = "\n";
        if (needs_names)
            print_alike(out, rank, texts, i);
        fputs(texts[i], out);
        free(texts[i]);
    }
    fputs(*separator ? "" : "in its own code", out);
    free(texts);
}

bool tool_threads_are_blocked(const RankSummary *rank)
{
    for (const ThreadSummary *it = rank->threads; it < rank->threads + rank->thread_count; it++)
        if (tool_thread_is_blocked(it) && it->wait != WAIT_IDLE)
            return true;
    return false;
}
