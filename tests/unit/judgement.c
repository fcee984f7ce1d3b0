/* The supervisor's monitor and judge, given made-up snapshots and a made-up clock. */
#include <check.h>
#include <signal.h>
#include <stdlib.h>

#include "libbase/support.h"
#include "tests/unit/run.h"
#include "tools/supervise/judge.h"
#include "tools/supervise/monitor.h"

enum { RANKS = 3, CALLS = 10, HOUR = 3600 };

static const double STEP = 0.0625;

/* What a rank does as time passes. */
typedef enum { STAYS, ADVANCES, IDLES, POLLS } Habit;

/* Each test has a process, and so a copy of these, of its own. */
static RankSnapshot ranks[RANKS];
static Habit habits[RANKS];
static bool blocked[RANKS];
static Observation job;
static Monitor monitor;
static double now;
static int snapshots_taken, record_readings;

static RankSummary recorded_ranks[RANKS];
static RunSummary recorded;
static SoloEnding alone;

static int count_ranks(RankSource *self)
{
    (void)self;
    return job.size;
}

static RankSnapshot snapshot(RankSource *self, int rank)
{
    (void)self;
    snapshots_taken++;
    RankSnapshot taken = ranks[rank];
    taken.process = (ProcessSnapshot){0};
    return taken;
}

static void inspect(RankSource *self, int rank, RankSnapshot *taken)
{
    (void)self;
    taken->process = ranks[rank].process;
}

static void find_blocked(RankSource *self, bool *flags)
{
    (void)self;
    record_readings++;
    for (int rank = 0; rank < job.size; rank++)
        flags[rank] = blocked[rank];
}

static RankSource source = {.count_ranks = count_ranks,
                            .snapshot = snapshot,
                            .inspect = inspect,
                            .find_blocked = find_blocked};

static void pass(double seconds)
{
    for (double end = now + seconds; now < end;) {
        now += STEP;
        for (int rank = 0; rank < RANKS; rank++) {
            ranks[rank].progress += habits[rank] == ADVANCES;
            ranks[rank].idle += habits[rank] == IDLES;
            ranks[rank].vain_polls += habits[rank] == POLLS;
        }
        tool_monitor_sample(&monitor, &source, now);
    }
    job.idle = monitor.idle;
    job.since_progress = monitor.since_progress;
}

static void compute(int rank)
{
    ranks[rank].threads_in_mpi = 0;
    habits[rank] = STAYS;
}

static void end_as(int rank, BoardState state, EndingKind ending, int code)
{
    bool finished = state == BOARD_FINISHED;
    ranks[rank] = (RankSnapshot){.state = state,
                                 .ending = ending,
                                 .code = code,
                                 .exhausted = true,
                                 .finalized = finished,
                                 .failed = state == BOARD_FAILED};
}

static void record_as(int rank, EndingKind ending, int code)
{
    bool finished = ending == ENDING_EXIT && code == 0;
    recorded_ranks[rank] = (RankSummary){.calls = CALLS,
                                         .ending = ending,
                                         .code = code,
                                         .finalized = finished,
                                         .failed = ending == ENDING_CRASH};
}

/* Every rank waits in a receive, and in the record every rank finished. */
static void start_replay(void)
{
    job = (Observation){.ranks = ranks, .size = RANKS};
    recorded =
        (RunSummary){.outcome = OUTCOME_FINISHED, .first_failed = -1, .ranks = recorded_ranks};
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] = (RankSnapshot){.state = BOARD_RUNNING,
                                     .threads = 1,
                                     .threads_in_mpi = 1,
                                     .idle_is_exact = true,
                                     .process = {.state = PROCESS_RUNNING}};
        habits[rank] = IDLES;
        record_as(rank, ENDING_EXIT, 0);
    }
    tool_monitor_init(&monitor, tool_monitor_replay_rules(), now);
}

static void stop(void)
{
    tool_monitor_free(&monitor);
}

#define EXPECT(verdict, expected_kind, expected_status, expected_rank)                             \
    do {                                                                                           \
        Verdict given = verdict;                                                                   \
        ck_assert_int_eq(given.kind, expected_kind);                                               \
        ck_assert_int_eq(given.status, expected_status);                                           \
        ck_assert_int_eq(given.rank, expected_rank);                                               \
    } while (0)

#define EXPECT_NONE(verdict) EXPECT(verdict, VERDICT_NONE, 0, -1)

static Verdict replay(void)
{
    return tool_judge_replay(&job, &recorded, 0);
}

static void finish_all(void)
{
    for (int rank = 0; rank < RANKS; rank++)
        end_as(rank, BOARD_FINISHED, ENDING_EXIT, 0);
}

/* Rank 1 crashed, and the launcher killed the rest. */
static void record_crash(void)
{
    recorded.outcome = OUTCOME_FAILED;
    recorded.status = SHELL_SIGNAL_BASE + SIGSEGV;
    recorded.first_failed = 1;
    for (int rank = 0; rank < RANKS; rank++)
        record_as(rank, rank == 1 ? ENDING_CRASH : ENDING_NONE, rank == 1 ? SIGSEGV : 0);
}

START_TEST(finished_only_once_the_command_has_ended)
{
    finish_all();
    pass(HOUR);
    EXPECT_NONE(replay());
    job.ended = true;
    EXPECT(replay(), VERDICT_FINISHED, 0, -1);
}

START_TEST(only_the_recorded_command_must_exit_alike)
{
    finish_all();
    job.ended = true;
    job.status = 3;
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, -1);
    EXPECT(tool_judge_replay(&job, &recorded, -1), VERDICT_FINISHED, 3, -1);
}

START_TEST(a_job_that_ends_early_is_not_faithful)
{
    job.ended = true;
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, -1);
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank] = (RankSnapshot){.state = BOARD_ABSENT};
    EXPECT(replay(), VERDICT_ERROR, EXIT_MPIRR, -1);
    job.interrupted = SIGINT;
    EXPECT(replay(), VERDICT_INTERRUPTED, SHELL_SIGNAL_BASE + SIGINT, -1);
}

START_TEST(failed_once_the_others_have_caught_up)
{
    record_crash();
    end_as(1, BOARD_FAILED, ENDING_CRASH, SIGSEGV);
    compute(0);
    pass(HOUR);
    EXPECT_NONE(replay());
    end_as(0, BOARD_PARKED, ENDING_NONE, 0);
    end_as(2, BOARD_PARKED, ENDING_NONE, 0);
    EXPECT(replay(), VERDICT_FAILED, SHELL_SIGNAL_BASE + SIGSEGV, 1);
}

START_TEST(failed_once_the_others_can_go_no_further)
{
    record_crash();
    end_as(1, BOARD_FAILED, ENDING_CRASH, SIGSEGV);
    pass(0.5);
    EXPECT_NONE(replay());
    pass(1);
    EXPECT(replay(), VERDICT_FAILED, SHELL_SIGNAL_BASE + SIGSEGV, 1);
}

START_TEST(another_ending_is_a_divergence)
{
    record_crash();
    end_as(1, BOARD_FAILED, ENDING_CRASH, SIGABRT);
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, 1);
    end_as(1, BOARD_FAILED, ENDING_CRASH, SIGSEGV);
    ranks[1].exhausted = false;
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, 1);
    end_as(1, BOARD_PARKED, ENDING_NONE, 0);
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, 1);
}

START_TEST(the_lowest_diverged_rank_is_named)
{
    ranks[1].state = ranks[2].state = BOARD_DIVERGED;
    EXPECT(replay(), VERDICT_DIVERGED, EXIT_MPIRR, 1);
}

START_TEST(a_recorded_hang_is_reached)
{
    recorded.outcome = OUTCOME_HUNG;
    for (int rank = 0; rank < RANKS; rank++) {
        record_as(rank, ENDING_KILLED, SIGTERM);
        EXPECT_NONE(replay());
        end_as(rank, BOARD_PARKED, ENDING_NONE, 0);
    }
    EXPECT(replay(), VERDICT_HUNG, EXIT_HANG, -1);
}

START_TEST(a_damaged_record_is_cut)
{
    recorded.outcome = OUTCOME_UNKNOWN;
    recorded_ranks[2].damage = DAMAGE_CUT;
    end_as(2, BOARD_PARKED, ENDING_NONE, 0);
    pass(2);
    EXPECT(replay(), VERDICT_CUT, EXIT_MPIRR, -1);
}

START_TEST(stalled_when_every_rank_waits)
{
    end_as(0, BOARD_FINISHED, ENDING_EXIT, 0);
    pass(4.5);
    EXPECT_NONE(replay());
    pass(1);
    EXPECT(replay(), VERDICT_STALLED, EXIT_MPIRR, 1);
}

START_TEST(slow_while_a_rank_is_at_work)
{
    switch (_i) {
    case 0:
        compute(1);
        break;
    case 1:
        compute(1);
        ranks[1].process.state = PROCESS_SLEEPING;
        break;
    case 2: /* under a debugger, inside MPI */
        habits[1] = STAYS;
        ranks[1].process.state = PROCESS_TRACED;
        break;
    case 3:
        habits[1] = STAYS;
        ranks[1].in_file_call = true;
        ranks[1].process.state = PROCESS_SLEEPING;
        break;
    case 4: /* one thread waits, and another computes */
        ranks[1].threads = ranks[1].process.busy_threads = 2;
        break;
    default:
        ranks[1].state = BOARD_ABSENT;
    }
    pass(HOUR);
    ck_assert_double_eq(job.idle, 0);
    EXPECT_NONE(replay());
}

START_TEST(stalled_when_threads_lock_up_after_working)
{
    compute(1);
    ranks[1].threads = ranks[1].threads_blocked = 2;
    ranks[1].process.state = PROCESS_SLEEPING;
    for (int round = 0; round < 100; round++) {
        ranks[1].blocked_digest++;
        pass(0.25);
        ck_assert_int_eq(replay().kind, VERDICT_NONE);
    }
    pass(6);
    ck_assert_int_eq(replay().kind, VERDICT_STALLED);
}
END_TEST

START_TEST(any_progress_starts_the_count_again)
{
    for (int i = 0; i < 10; i++) {
        pass(4);
        EXPECT_NONE(replay());
        ranks[i % RANKS].progress++;
    }
}

START_TEST(a_collective_may_be_a_long_transfer)
{
    ranks[1].idle_is_exact = false;
    pass(50);
    EXPECT_NONE(replay());
    pass(15);
    EXPECT(replay(), VERDICT_STALLED, EXIT_MPIRR, 0);
    ck_assert_int_eq(record_readings, 1);
}

START_TEST(a_collective_that_lacks_a_member_is_a_wait)
{
    ranks[1].idle_is_exact = false;
    blocked[1] = true;
    pass(7);
    EXPECT(replay(), VERDICT_STALLED, EXIT_MPIRR, 0);
}

START_TEST(time_in_which_mpirr_was_stopped_is_not_idle)
{
    pass(1);
    now += HOUR;
    pass(1);
    EXPECT_NONE(replay());
}

enum { TIMEOUT = 4 };

static void start_recording(void)
{
    start_replay();
    source.is_costly = true;
    for (int rank = 0; rank < RANKS; rank++)
        habits[rank] = STAYS;
    tool_monitor_init(&monitor, tool_monitor_recording_rules(TIMEOUT), now);
}

static bool hangs_after(double seconds)
{
    pass(seconds);
    return tool_judge_hang(&job, TIMEOUT);
}

START_TEST(hung_at_the_timeout)
{
    ck_assert(!hangs_after(TIMEOUT));
    ck_assert(hangs_after(1));
    ck_assert(!tool_judge_hang(&job, 0));
    job.ended = true;
    ck_assert(!tool_judge_hang(&job, TIMEOUT));
}

START_TEST(not_hung_while_a_rank_is_at_work)
{
    switch (_i) {
    case 0:
        compute(2);
        break;
    case 1:
        habits[2] = ADVANCES;
        break;
    case 2:
        ranks[2].process.state = PROCESS_TRACED;
        break;
    case 3:
        ranks[2].threads = ranks[2].process.busy_threads = 2;
        break;
    case 4: /* on another host, where its second thread cannot be seen */
        ranks[2].threads = 2;
        ranks[2].process.state = PROCESS_UNKNOWN;
        break;
    default:
        ranks[2].recording_stopped = true;
    }
    ck_assert(!hangs_after(HOUR));
}

START_TEST(work_starts_the_timeout_again)
{
    pass(TIMEOUT);
    compute(0);
    pass(1);
    ranks[0].threads_in_mpi = 1;
    ck_assert(!hangs_after(TIMEOUT - 1));
    ck_assert(hangs_after(2));
}

START_TEST(polling_in_vain_is_waiting)
{
    compute(0);
    ranks[0].threads_polling = 1;
    habits[0] = POLLS;
    ck_assert(hangs_after(TIMEOUT + 1));
    habits[0] = STAYS;
    ck_assert(!hangs_after(HOUR));
}

START_TEST(a_poll_under_way_is_no_progress)
{
    for (int i = 0; i < 4 * TIMEOUT; i++) {
        ranks[0].progress = CALLS + (unsigned)i % 2;
        pass(0.5);
    }
    ck_assert(hangs_after(0));
}

START_TEST(ended_ranks_hang_only_with_one_that_waits)
{
    ranks[0] = ranks[1] = (RankSnapshot){.state = BOARD_RUNNING, .has_ended = true};
    ck_assert(hangs_after(TIMEOUT + 1));
    ranks[2] = ranks[0];
    ck_assert(!hangs_after(HOUR));
}

START_TEST(a_job_at_work_costs_one_snapshot_a_round)
{
    habits[2] = ADVANCES;
    pass(1);
    snapshots_taken = 0;
    pass(100 * monitor.rules.shortest_round);
    ck_assert_int_eq(snapshots_taken, 100);
}

static void start_alone(void)
{
    start_replay();
    job.size = 1;
    alone = (SoloEnding){.ending = ENDING_EXIT, .finalized = true, .job_status = EXIT_HANG};
}

static Verdict solo(void)
{
    return tool_judge_solo(&job, &alone);
}

START_TEST(alone_it_must_end_as_recorded)
{
    end_as(0, BOARD_FINISHED, ENDING_EXIT, 0);
    EXPECT_NONE(solo());
    job.ended = true;
    EXPECT(solo(), VERDICT_FINISHED, 0, -1);
    ranks[0].exhausted = false;
    EXPECT(solo(), VERDICT_DIVERGED, EXIT_MPIRR, -1);

    end_as(0, BOARD_FAILED, ENDING_CRASH, SIGSEGV);
    job.status = SHELL_SIGNAL_BASE + SIGSEGV;
    EXPECT(solo(), VERDICT_DIVERGED, EXIT_MPIRR, -1);
    alone = (SoloEnding){.ending = ENDING_CRASH, .code = SIGSEGV};
    EXPECT(solo(), VERDICT_FAILED, job.status, -1);

    ranks[0] = (RankSnapshot){.state = BOARD_ABSENT};
    EXPECT(solo(), VERDICT_ERROR, EXIT_MPIRR, -1);
}

START_TEST(alone_it_stops_where_it_was_killed)
{
    alone = (SoloEnding){.may_never_end = true, .job_status = EXIT_HANG};
    compute(0);
    pass(HOUR);
    EXPECT_NONE(solo());
    ranks[0].exhausted = true;
    ranks[0].progress++;
    pass(0.5);
    EXPECT_NONE(solo());
    pass(1);
    EXPECT(solo(), VERDICT_CUT, EXIT_HANG, -1);
}

START_TEST(alone_only_its_threads_can_stall_it)
{
    pass(HOUR);
    EXPECT_NONE(solo());
    ranks[0].progress++;
    ranks[0].awaits_thread = true;
    ranks[0].process.sleeping_threads = 1;
    pass(6);
    EXPECT_NONE(solo());
    ranks[0].process.sleeping_threads = 0;
    pass(6);
    EXPECT(solo(), VERDICT_STALLED, EXIT_MPIRR, -1);
}

static TCase *add_case(Suite *suite, const char *name, SFun start)
{
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 0);
    tcase_add_checked_fixture(tests, start, stop);
    suite_add_tcase(suite, tests);
    return tests;
}

static void add_replay_tests(TCase *tests)
{
    tcase_add_test(tests, finished_only_once_the_command_has_ended);
    tcase_add_test(tests, only_the_recorded_command_must_exit_alike);
    tcase_add_test(tests, a_job_that_ends_early_is_not_faithful);
    tcase_add_test(tests, failed_once_the_others_have_caught_up);
    tcase_add_test(tests, failed_once_the_others_can_go_no_further);
    tcase_add_test(tests, another_ending_is_a_divergence);
    tcase_add_test(tests, the_lowest_diverged_rank_is_named);
    tcase_add_test(tests, a_recorded_hang_is_reached);
    tcase_add_test(tests, a_damaged_record_is_cut);
    tcase_add_test(tests, stalled_when_every_rank_waits);
    tcase_add_loop_test(tests, slow_while_a_rank_is_at_work, 0, 6);
    tcase_add_test(tests, stalled_when_threads_lock_up_after_working);
    tcase_add_test(tests, any_progress_starts_the_count_again);
    tcase_add_test(tests, a_collective_may_be_a_long_transfer);
    tcase_add_test(tests, a_collective_that_lacks_a_member_is_a_wait);
    tcase_add_test(tests, time_in_which_mpirr_was_stopped_is_not_idle);
}

static void add_recording_tests(TCase *tests)
{
    tcase_add_test(tests, hung_at_the_timeout);
    tcase_add_loop_test(tests, not_hung_while_a_rank_is_at_work, 0, 6);
    tcase_add_test(tests, work_starts_the_timeout_again);
    tcase_add_test(tests, polling_in_vain_is_waiting);
    tcase_add_test(tests, a_poll_under_way_is_no_progress);
    tcase_add_test(tests, ended_ranks_hang_only_with_one_that_waits);
    tcase_add_test(tests, a_job_at_work_costs_one_snapshot_a_round);
}

static void add_solo_tests(TCase *tests)
{
    tcase_add_test(tests, alone_it_must_end_as_recorded);
    tcase_add_test(tests, alone_it_stops_where_it_was_killed);
    tcase_add_test(tests, alone_only_its_threads_can_stall_it);
}

int main(void)
{
    Suite *suite = suite_create("judgement");
    add_replay_tests(add_case(suite, "replay", start_replay));
    add_recording_tests(add_case(suite, "recording", start_recording));
    add_solo_tests(add_case(suite, "alone", start_alone));
    return unit_run(suite);
}
