/* Every OpenMP construct whose outcome depends on timing: `constructs THREADS [NAME...]`.
 *
 * Each runs twice. First one thread leads, the one whose number is the timing, and the others wait
 * until it has had its pick. Then all run at once, with uneven work. What each thread did goes into
 * a digest. Results that OpenMP promises are said as well, and must be the same in any run.
 */
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/steer.h"

#define PRAGMA(text) _Pragma(#text)

enum { ITEMS = 24, MOST_THREADS = 32 };

static int is_led;
static uint64_t trails[MOST_THREADS], order;
static long total;

static void mix(uint64_t *digest, uint64_t value)
{
    *digest = (*digest ^ (value + 1)) * 0x100000001b3U + 1;
}

static void dawdle(long item)
{
    if (!is_led && (item * 7 + omp_get_thread_num() + timing) % 3 == 0)
        usleep(50);
}

/* This thread has been given an item. */
static void take(long item)
{
    mix(&trails[omp_get_thread_num()], (uint64_t)item);
    dawdle(item);
#pragma omp atomic
    total += item;
}

/* For code that one thread runs at a time. */
static void note(long item)
{
    mix(&order, (uint64_t)(item * MOST_THREADS + omp_get_thread_num()));
}

static int leads(void)
{
    return omp_get_thread_num() == timing;
}

/* The others come to the construct only when the leader has opened the gate. */
static void give_way(void)
{
    if (is_led && !leads())
        gate_wait(0);
}

static void let_in(void)
{
    gate_open(0);
}

#define LOOP(name, type, from, to, step, ...)                                                      \
    static void name(void)                                                                         \
    {                                                                                              \
        type last = 0;                                                                             \
        PRAGMA(omp parallel)                                                                       \
        {                                                                                          \
            give_way();                                                                            \
            PRAGMA(omp for lastprivate(last) __VA_ARGS__)                                          \
            for (type i = from; to; i += step) {                                                   \
                take((long)(last = i) % 1000);                                                     \
                let_in();                                                                          \
            }                                                                                      \
        }                                                                                          \
        mix(&order, (uint64_t)last);                                                               \
    }

static volatile unsigned long long large = 1ULL << 63;

LOOP(dynamic, int, 0, i < ITEMS, 1, schedule(dynamic))
LOOP(monotonic, long, 40, i > -31, -3, schedule(monotonic : dynamic, 5) nowait)
LOOP(guided, unsigned, 0, i < 5 * ITEMS, 1, schedule(guided, 2))
LOOP(runtime, int, 0, i < ITEMS, 1, schedule(runtime))
LOOP(huge, unsigned long long, large - 9, i < large + ITEMS, 2, schedule(dynamic, 2))

/* The bounds are addresses, which differ between runs. */
static void pointers(void)
{
    char items[ITEMS];
#pragma omp parallel
    {
        give_way();
#pragma omp for schedule(dynamic)
        for (char *at = items; at < items + ITEMS; at++) {
            take(at - items);
            let_in();
        }
    }
}

static void combined(void)
{
#pragma omp parallel for schedule(monotonic : dynamic)
    for (int i = 0; i < 3 * ITEMS; i++) {
        if (i == 2 * ITEMS)
            let_in();
        give_way();
        take(i);
    }
}

static void ordered(void)
{
#pragma omp parallel
    {
        give_way();
#pragma omp for ordered schedule(dynamic, 2) nowait
        for (int i = 0; i < ITEMS; i++) {
            let_in();
            take(i);
            if (i % 5 != 3) {
#pragma omp ordered
                mix(&order, (uint64_t)i);
            }
        }
    }
    total += (long)(order % 1000);
}

static void doacross(void)
{
    long sums[ITEMS] = {1};
#pragma omp parallel
    {
        give_way();
#pragma omp for ordered(1) schedule(monotonic : dynamic)
        for (int i = 1; i < ITEMS; i++) {
            take(i);
            let_in();
#pragma omp ordered depend(sink : i - 1)
            sums[i] = 2 * sums[i - 1] + i;
#pragma omp ordered depend(source)
        }
    }
    total += sums[ITEMS - 1];
}

/* Clang shares sections out statically. */
static void sections(void)
{
#pragma omp parallel
    {
        give_way();
#pragma omp sections nowait
        {
            take(1);
#pragma omp section
            take(2);
#pragma omp section
            take(3);
        }
#pragma omp single nowait
        take(4);
        let_in();
    }
    if (is_led)
        return;
#pragma omp parallel sections
    {
        take(5);
#pragma omp section
        take(6);
    }
}

static void copyprivate(void)
{
#pragma omp parallel
    for (int i = 0; i < 4; i++) {
        int winner;
        give_way();
#pragma omp single copyprivate(winner)
        {
            let_in();
            winner = omp_get_thread_num();
        }
        mix(&trails[omp_get_thread_num()], (uint64_t)winner);
        take(i);
    }
}

#define EACH_THREAD(name, ...)                                                                     \
    static void name(void)                                                                         \
    {                                                                                              \
        PRAGMA(omp parallel)                                                                       \
        {                                                                                          \
            give_way();                                                                            \
            for (int i = 0; i < ITEMS / 4; i++) {                                                  \
                dawdle(i);                                                                         \
                __VA_ARGS__                                                                        \
            }                                                                                      \
            let_in();                                                                              \
        }                                                                                          \
    }

static omp_lock_t lock;
static omp_nest_lock_t nest_lock;
static double real;
static float single_real;
static long counter;

EACH_THREAD(critical, PRAGMA(omp critical) note(i);)
EACH_THREAD(named, PRAGMA(omp critical(name)) note(i);)
EACH_THREAD(locks, omp_set_lock(&lock); note(i); omp_unset_lock(&lock);)
EACH_THREAD(
    tests,
    while (!omp_test_lock(&lock)) {
        mix(&trails[omp_get_thread_num()], 1);
        usleep(50);
    } note(i);
    dawdle(i + 1); omp_unset_lock(&lock);)
EACH_THREAD(nest, omp_set_nest_lock(&nest_lock); note(omp_test_nest_lock(&nest_lock));
            omp_unset_nest_lock(&nest_lock); omp_unset_nest_lock(&nest_lock);)
EACH_THREAD(capture, long mine; PRAGMA(omp atomic capture) mine = counter++; take(mine);)
EACH_THREAD(atomic, double term = i + omp_get_thread_num() * 0.37;
            PRAGMA(omp atomic) real = term - real; PRAGMA(omp atomic) real *= 0.75;)
EACH_THREAD(narrow, float term = (float)omp_get_thread_num() + 1;
            PRAGMA(omp atomic) single_real += term; PRAGMA(omp atomic) single_real *= 0.75F;)

/* Thread 0 has 1e20 and the last has -1e20, so a part counts only if it is added after both. */
static double part(void)
{
    int thread = omp_get_thread_num();
    int place = (thread + timing) % omp_get_num_threads();
    if (is_led && place > 0)
        gate_wait(place - 1);
    dawdle(0);
    return thread == 0 ? 1e20 : thread == omp_get_num_threads() - 1 ? -1e20 : thread;
}

static void next_part(void)
{
    if (is_led)
        gate_open((omp_get_thread_num() + timing) % omp_get_num_threads());
}

/* GCC adds one variable with an instruction, and several under a lock. */
#define REDUCTION(name, work, ...)                                                                 \
    static void name(void)                                                                         \
    {                                                                                              \
        double first = 0, second = 0;                                                              \
        PRAGMA(omp parallel)                                                                       \
        {                                                                                          \
            PRAGMA(omp for schedule(static) reduction(+ : __VA_ARGS__) nowait)                     \
            for (int i = 0; i < omp_get_num_threads(); i++)                                        \
                work;                                                                              \
            next_part();                                                                           \
        }                                                                                          \
        real = first + second;                                                                     \
        if (is_led)                                                                                \
            return;                                                                                \
        PRAGMA(omp parallel)                                                                       \
        PRAGMA(omp for schedule(dynamic) reduction(+ : __VA_ARGS__))                               \
        for (int i = 0; i < ITEMS; i++)                                                            \
            work;                                                                                  \
        single_real = (float)(first + second);                                                     \
    }

REDUCTION(reduction, first += part(), first)
REDUCTION(reductions, second += 2 * (first += part()), first, second)

/* The leader makes the tasks, and has run some before the others come. */
#define TASKS(name, work)                                                                          \
    static void name(void)                                                                         \
    {                                                                                              \
        PRAGMA(omp parallel)                                                                       \
        {                                                                                          \
            give_way();                                                                            \
            PRAGMA(omp single nowait)                                                              \
            {                                                                                      \
                work();                                                                            \
                let_in();                                                                          \
            }                                                                                      \
        }                                                                                          \
    }

static long fibonacci(int n)
{
    long a, b;
    take(n);
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b) final(n < 5) if (n != 6)
    b = fibonacci(n - 2) + omp_in_final();
#pragma omp taskwait
    return a + b;
}

static void recurse(void)
{
    long result = fibonacci(8);
    take(result);
    for (int i = 0; i < 3; i++) {
#pragma omp task priority(i) untied
        {
            take(i);
#pragma omp taskyield
            take(i + 1);
        }
    }
}

static void depend(void)
{
    static long cells[4];
    memset(cells, 0, sizeof cells);
    for (int i = 0; i < ITEMS; i++) {
#pragma omp task depend(in : cells[(i + 1) % 4]) depend(inout : cells[i % 4]) if (i % 7)
        take(cells[i % 4] = 3 * cells[(i + 1) % 4] % 1001 + i);
    }
#pragma omp taskwait depend(in : cells[3])
    take(cells[3]);
#pragma omp taskwait
}

static void split(void)
{
    int last = 0;
#ifndef GCC_ON_LLVM /* which fails on GCC's loops that count down */
#pragma omp taskloop grainsize(3) lastprivate(last)
    for (int i = 100; i > 0; i -= 3)
        take(last = i);
#endif
    take(last);
#pragma omp taskloop num_tasks(5) nogroup
    for (unsigned long long i = large; i < large + ITEMS; i++)
        take((long)(i - large));
#pragma omp taskloop if (0)
    for (int i = 0; i < 4; i++) {
#pragma omp task
        take(i);
    }
}

static long sum;

static void add_from_afar(int item)
{
#pragma omp task in_reduction(+ : sum)
    {
        take(item);
        sum += item;
    }
}

static void reduce(void)
{
    sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < ITEMS; i++)
        add_from_afar(i);
    long more = sum;
#pragma omp taskloop reduction(+ : more) num_tasks(6)
    for (int i = 0; i < ITEMS; i++) {
        take(i);
        more += i;
    }
    take(more);
}

/* LLVM's runtime does not detach GCC's tasks. */
static void detach(void)
{
    int ready = 0;
#ifndef GCC_ON_LLVM
    omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : ready)
    take(1);
#pragma omp task shared(ready)
    {
        take(2);
        ready = 3;
        omp_fulfill_event(event);
    }
#endif
#pragma omp task depend(in : ready) shared(ready)
    take(ready);
#pragma omp taskwait
}

static void search(void)
{
#pragma omp taskgroup
    for (int i = 0; i < ITEMS; i++) {
#pragma omp task
        {
            dawdle(i);
#pragma omp cancellation point taskgroup
            mix(&trails[omp_get_thread_num()], (uint64_t)i);
            if (i % 8 == 5) {
#pragma omp cancel taskgroup
            }
        }
    }
}

TASKS(tasks, recurse)
TASKS(dependences, depend)
TASKS(taskloops, split)
TASKS(task_reductions, reduce)
TASKS(detached, detach)
TASKS(cancelled_tasks, search)

/* This comes last, since LLVM's runtime may hang in a later loop. */
static void cancelled_loop(void)
{
#pragma omp parallel
    {
        give_way();
#pragma omp for schedule(monotonic : dynamic)
        for (int i = 0; i < ITEMS; i++) {
            let_in();
            mix(&trails[omp_get_thread_num()], (uint64_t)i);
            dawdle(i);
#pragma omp cancel for if (i == ITEMS / 2)
#pragma omp cancellation point for
        }
    }
}

static void nested(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel
    {
        give_way();
        int outer = omp_get_thread_num();
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 6; i++) {
#pragma omp parallel for schedule(dynamic) num_threads(2) if (i != 4)
            for (int j = 0; j < 4; j++) {
                dawdle(j);
#pragma omp critical
                note(outer * 100 + i * 4 + j);
            }
            let_in();
        }
    }
    omp_set_max_active_levels(1);
}

#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*run)(void);
} rows[] = {ROW(dynamic),
            ROW(monotonic),
            ROW(guided),
            ROW(runtime),
            ROW(huge),
            ROW(pointers),
            ROW(combined),
            ROW(ordered),
            ROW(doacross),
            ROW(sections),
            ROW(copyprivate),
            ROW(critical),
            ROW(named),
            ROW(locks),
            ROW(tests),
            ROW(nest),
            ROW(capture),
            ROW(atomic),
            ROW(narrow),
            ROW(reduction),
            ROW(reductions),
            ROW(tasks),
            ROW(dependences),
            ROW(taskloops),
            ROW(task_reductions),
            ROW(detached),
            ROW(cancelled_tasks),
            ROW(nested),
            ROW(cancelled_loop)};

static void run(const char *name, void (*construct)(void), int can_be_led)
{
    for (is_led = can_be_led; is_led >= 0; is_led--) {
        memset(trails, 0, sizeof trails);
        order = total = counter = 0;
        real = single_real = 0;
        steer_round();
        construct();
        for (int i = 0; i < MOST_THREADS; i++)
            mix(&order, trails[i]);
        say("%s %s %lx %a %a", is_led ? "race" : "varies", name, order, real, single_real);
        say("%s gives %ld", name, total);
    }
}

/* Only three threads can be led, since a large team of LLVM's reduces in a fixed order. */
int main(int argc, char **argv)
{
    int provided, threads = atoi(argv[1]);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    steer_start(MPI_COMM_WORLD);
    omp_set_num_threads(threads);
    omp_set_schedule(omp_sched_guided, 3);
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest_lock);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        int is_wanted = argc == 2;
        for (int j = 2; j < argc; j++)
            is_wanted |= strcmp(argv[j], rows[i].name) == 0;
        if (is_wanted)
            run(rows[i].name, rows[i].run, threads == 3);
    }
    say("varies at %a", omp_get_wtime());
    return MPI_Finalize();
}
