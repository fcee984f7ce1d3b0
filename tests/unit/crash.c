/* A writer may die at any instruction, lose its disk, or fork. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

/* Seeds whose samples have values and blobs, and fill blocks quickly. */
static uint64_t busy_seed(int which)
{
    for (uint64_t seed = 0;; seed++) {
        Sampler sampler = sample_open(seed);
        if (sampler.alphabet >= 5 && sampler.surprise_percent >= 30 && sampler.value_percent > 0 &&
            which-- == 0)
            return seed;
    }
}

static volatile uint64_t *shared_counter(void)
{
    return mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* The event that was being appended may be there too. */
static void assert_nothing_is_lost(uint64_t seed, uint64_t appended, bool seal)
{
    RankFile file;
    REQUIRE(format_rank_open(&file, ".", 0));
    if (file.damage != DAMAGE_NONE)
        ck_abort_msg("%s", file.problem);
    uint64_t count = unit_read_samples(&file, STREAM_CALLS, seed);
    REQUIRE(count == appended || count == appended + 1);
    REQUIRE(!seal || format_rank_seal(&file));
    format_rank_close(&file);
}

enum { STEPPED_EVENTS = 6, STEPS_AFTER_SYSTEM_CALL = 100 };

static _Noreturn void be_stepped(uint64_t seed, volatile uint64_t *appended)
{
    static Sample samples[STEPPED_EVENTS];
    Sampler sampler = sample_open(seed);
    for (int i = 0; i < STEPPED_EVENTS; i++)
        sample_next(&sampler, &samples[i]);
    Writer *writer = sample_writer(".", 0);
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    raise(SIGSTOP);
    for (int i = 0; i < STEPPED_EVENTS; i++) {
        sample_append(&writer->streams[STREAM_CALLS], &samples[i]);
        ++*appended;
        if (i == STEPPED_EVENTS / 2)
            format_stream_seal(&writer->streams[STREAM_CALLS]);
    }
    format_writer_close(writer);
    _exit(0);
}

/* Steps through every append and what follows every system call; only compression is run over. */
START_TEST(the_record_is_whole_at_every_instruction)
{
    uint64_t seed = busy_seed(0);
    volatile uint64_t *appended = shared_counter();
    pid_t child = fork();
    if (child == 0)
        be_stepped(seed, appended);
    int status;
    int steps_left = 0;
    uint64_t seen = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        assert_nothing_is_lost(seed, *appended, false);
        if (steps_left == 0)
            steps_left = STEPS_AFTER_SYSTEM_CALL;
        if (*appended != seen || seen == 0)
            steps_left = 4 * STEPS_AFTER_SYSTEM_CALL;
        seen = *appended;
        REQUIRE(ptrace(--steps_left ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, child, NULL, NULL) == 0);
    }
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(*appended, STEPPED_EVENTS);
}
END_TEST

static pid_t start_endless_writer(uint64_t seed, volatile uint64_t *appended, uint64_t at_least)
{
    pid_t child = fork();
    if (child == 0) {
        static Sample sample;
        Stream *stream = &sample_writer(".", 0)->streams[STREAM_CALLS];
        for (Sampler sampler = sample_open(seed); *appended < 5 * at_least; ++*appended) {
            sample_next(&sampler, &sample);
            sample_append(stream, &sample);
        }
        for (;;)
            pause();
    }
    while (*appended < at_least)
        usleep(100);
    return child;
}

START_TEST(a_killed_writer_loses_nothing)
{
    uint64_t seed = busy_seed(_i);
    uint64_t state = seed;
    volatile uint64_t *appended = shared_counter();
    pid_t child = start_endless_writer(seed, appended, 1 + sample_below(&state, 30000));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_nothing_is_lost(seed, *appended, true);
    assert_nothing_is_lost(seed, *appended, false);
}
END_TEST

START_TEST(a_running_writer_can_be_read)
{
    uint64_t seed = busy_seed(_i);
    volatile uint64_t *appended = shared_counter();
    pid_t child = start_endless_writer(seed, appended, 20000);
    for (int i = 0; i < 5; i++) {
        uint64_t before = *appended;
        RankFile file;
        ck_assert(format_rank_open(&file, ".", 0));
        ck_assert_msg(file.damage == DAMAGE_NONE, "%s", file.problem);
        ck_assert_uint_ge(unit_read_samples(&file, STREAM_CALLS, seed), before);
        format_rank_close(&file);
    }
    kill(child, SIGKILL);
}
END_TEST

START_TEST(a_writer_that_cannot_write_stops_and_keeps_what_it_had)
{
    uint64_t seed = busy_seed(_i);
    Writer *writer = sample_writer(".", 0);
    ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, RLIM_INFINITY}) == 0);
    unit_write_samples(&writer->streams[STREAM_CALLS], seed, 400000);
    ck_assert(writer->stopped);
    format_writer_close(writer);
    RankFile file;
    ck_assert(format_rank_open(&file, ".", 0));
    ck_assert_uint_eq(file.status.stopped_errno, EFBIG);
    ck_assert_uint_gt(unit_read_samples(&file, STREAM_CALLS, seed), 0);
}
END_TEST

START_TEST(a_forked_child_writes_nothing)
{
    uint64_t seed = busy_seed(0);
    Writer *writer = sample_writer(".", 0);
    unit_write_samples(&writer->streams[STREAM_CALLS], seed, 100);
    if (fork() == 0) {
        format_writer_abandon(writer);
        unit_write_samples(&writer->streams[STREAM_CALLS], seed + 1, 50000);
        format_writer_close(writer);
        _exit(0);
    }
    int status;
    ck_assert(wait(&status) > 0 && status == 0);
    assert_nothing_is_lost(seed, 100, false);
}
END_TEST

START_TEST(a_rank_file_is_never_replaced)
{
    Writer *first = sample_writer(".", 0);
    unit_write_samples(&first->streams[STREAM_CALLS], 1, 100);
    static Writer second;
    ck_assert(!format_writer_open(&second, ".", ".", 0, &(Meta){0}));
    ck_assert_int_eq(errno, EEXIST);
    assert_nothing_is_lost(1, 100, false);
}
END_TEST

void crash_tests(TCase *tests)
{
    tcase_add_test(tests, the_record_is_whole_at_every_instruction);
    tcase_add_loop_test(tests, a_killed_writer_loses_nothing, 0, 30);
    tcase_add_loop_test(tests, a_running_writer_can_be_read, 0, 4);
    tcase_add_loop_test(tests, a_writer_that_cannot_write_stops_and_keeps_what_it_had, 0, 3);
    tcase_add_test(tests, a_forked_child_writes_nothing);
    tcase_add_test(tests, a_rank_file_is_never_replaced);
}
