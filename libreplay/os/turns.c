#include "libreplay/os/turns.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "libbase/futex.h"
#include "libbase/kernel.h"
#include "libbase/path.h"
#include "libshim/core/stack.h"

enum { SPINS = 400, STUCK_LOOKS = 8, SLOWDOWN = 20 };

/* Nanoseconds. */
static const int64_t FIRST_SLEEP = 2000000, LOOK_INTERVAL = 250000000,
                     LEAST_PATIENCE = 20 * BILLION;

typedef struct Live {
    struct Live *next, **link;
    const Progress *progress, *output;
    const ShimThread *thread;
    pid_t id;
    _Atomic int64_t waited_at;
} Live;

/* The lock covers the list and the looks. */
static struct {
    pthread_mutex_t lock;
    Live *threads;
    atomic_int spare_processors;
    int64_t patience;
    _Atomic int64_t looked_at;
    uint64_t seen_progress;
    int64_t blocked_looks, fruitless_looks;
} turns;

static _Thread_local Live own;

void replay_turns_wake(Progress *progress)
{
    progress->wanted = 0;
    progress->wakings++;
    base_futex_wake_all(&progress->wakings);
}

bool replay_turns_spin(const Progress *progress, uint64_t step)
{
    int spins = atomic_load_explicit(&turns.spare_processors, memory_order_relaxed) < 0 ? 0 : SPINS;
    while (progress->steps < step) {
        if (spins-- == 0)
            return false;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
    return true;
}

bool replay_turns_sleep(Progress *progress, uint64_t step, uint64_t tries,
                        const atomic_bool *is_free)
{
    uint32_t wakings = progress->wakings;
    uint64_t wanted = progress->wanted;
    while (wanted - 1 >= step && !atomic_compare_exchange_weak(&progress->wanted, &wanted, step))
        continue;
    if (progress->steps < step && !*is_free)
        base_futex_wait_for(&progress->wakings, wakings, tries ? LOOK_INTERVAL : FIRST_SLEEP);
    return progress->steps >= step;
}

/* A rank that was killed has no time of ending, but its file was sealed no sooner. */
void replay_turns_open(const RankFile *file)
{
    struct stat about = {0};
    KERNEL(fstat, file->fd, &about);
    int64_t end = (int64_t)(file->status.ending.time / (uint64_t)BILLION);
    int64_t seconds =
        (end ? end : about.st_mtime) - format_meta_number(&file->meta, "time", 0) / BILLION;
    turns.patience = LEAST_PATIENCE + MIN(MAX(seconds, 0), INT_MAX / SLOWDOWN) * SLOWDOWN * BILLION;
    cpu_set_t allowed = {0};
    KERNEL(sched_getaffinity, 0, sizeof allowed, &allowed);
    turns.spare_processors = CPU_COUNT(&allowed);
}

void replay_turns_add_thread(const Progress *progress, const Progress *output)
{
    pthread_mutex_lock(&turns.lock);
    own = (Live){turns.threads, &turns.threads,           progress, output,
                 &shim_thread,  (pid_t)KERNEL(gettid, 0), 0};
    if (own.next)
        own.next->link = &own.next;
    turns.threads = &own;
    turns.spare_processors--;
    pthread_mutex_unlock(&turns.lock);
}

void replay_turns_remove_thread(void)
{
    pthread_mutex_lock(&turns.lock);
    *own.link = own.next;
    if (own.next)
        own.next->link = own.link;
    turns.spare_processors++;
    pthread_mutex_unlock(&turns.lock);
}

bool replay_turns_is_alone(void)
{
    pthread_mutex_lock(&turns.lock);
    bool is_alone = turns.threads == &own && !own.next;
    pthread_mutex_unlock(&turns.lock);
    return is_alone;
}

static bool read_proc(pid_t thread, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    return base_path_read_text(path, text, size);
}

/* In a futex wait with no timeout, which no other process can end. A join's is not private. */
static bool is_blocked(pid_t thread)
{
    char text[256];
    char *at = text;
    unsigned long words[5] = {0};
    read_proc(thread, "syscall", text, sizeof text);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = strtoul(at, &at, 0);
    bool is_join = false;
    for (const Live *live = turns.threads; live; live = live->next)
        is_join |= (uint32_t)words[3] == (uint32_t)live->id;
    return words[0] == SYS_futex && (words[2] & FUTEX_PRIVATE_FLAG || is_join) && words[4] == 0;
}

static bool is_traced(void)
{
    static const char label[] = "TracerPid:";
    char text[1024];
    const char *line = read_proc(own.id, "status", text, sizeof text) ? strstr(text, label) : NULL;
    return line && strtol(line + strlen(label), NULL, 10) != 0;
}

/* Time is counted in looks, so that a stop in a debugger adds none. */
static __attribute__((no_sanitize("thread"))) void look(void *is_stuck)
{
    uint64_t progress = shim.status->calls;
    bool all_wait = true;
    for (const Live *live = turns.threads; live; live = live->next) {
        progress += live->progress->steps + live->output->steps + (uint64_t)live->id;
        if (turns.looked_at - live->waited_at < 2 * LOOK_INTERVAL)
            continue;
        if (live->thread->call)
            turns.blocked_looks = turns.fruitless_looks = 0;
        all_wait = all_wait && is_blocked(live->id);
    }
    if (progress != turns.seen_progress || is_traced())
        turns.fruitless_looks = 0;
    if (progress != turns.seen_progress || !all_wait)
        turns.blocked_looks = 0;
    turns.seen_progress = progress;
    *(bool *)is_stuck = ++turns.blocked_looks > STUCK_LOOKS ||
                        ++turns.fruitless_looks > turns.patience / LOOK_INTERVAL;
}

bool replay_turns_are_stuck(void)
{
    int64_t time = base_kernel_now(CLOCK_MONOTONIC);
    own.waited_at = time;
    bool is_stuck = false;
    if (time - turns.looked_at < LOOK_INTERVAL || pthread_mutex_trylock(&turns.lock) != 0)
        return false;
    turns.looked_at = time;
    shim_stack_run(look, &is_stuck);
    pthread_mutex_unlock(&turns.lock);
    return is_stuck;
}
