/* The search for a match or an order of threads to blame, with made-up runs in place of jobs. */
#include "tools/hunt/culprit.h"

#include <stdlib.h>

#include "tests/unit/run.h"

enum { EXPERIMENTS = 30, UNLUCKY = 10, GUILTY_SITE = 7 };

static const Hold GUILTY = {.thread = 1, .visit = 1, .nanoseconds = 1, .site = GUILTY_SITE};
static const Hold INNOCENT = {.thread = 1, .visit = 1, .nanoseconds = 1, .site = GUILTY_SITE + 1};

static HuntSetup setup = {.hang_timeout = 1};

/* In the first runs, the thread never comes to its hold. */
static unsigned misses;
static TrialKind kind_of_miss = TRIAL_PASSED;

/* Of several holds, otherwise only the guilty one begins. */
static bool all_begin;

/* If not 0, the percentage of runs that fail, whatever is held. */
static int by_chance;
static unsigned dice = 1;

/* A wildcard receive on each rank, in a program that also reads a clock. Only rank 0's can be
 * guilty. */
static ScheduleChoice bad_choice = {{.call = CALL_MPI_Recv, .source = 1}, .is_wildcard = true};
static ScheduleChoice good_choice = {{.call = CALL_MPI_Recv, .source = 2}, .is_wildcard = true};
static RankSchedule bad_ranks[] = {{&bad_choice, .choice_count = 1},
                                   {&bad_choice, .choice_count = 1}};
static RankSchedule good_ranks[] = {{&good_choice, .choice_count = 1},
                                    {&good_choice, .choice_count = 1}};
static Schedule bad = {1, bad_ranks, .variations = VARIES_CLOCKS};
static Schedule good = {1, good_ranks, .variations = VARIES_CLOCKS};
static bool has_match, is_match_guilty;

/* Runs count from 1. Whatever is forced, the fluke fails and the reprieve passes. The interruption
 * is the last. */
static unsigned runs, fluke, reprieve, interruption;

static Trial *make_trial(TrialKind kind, const Hold *held)
{
    Trial *trial = base_alloc(1, sizeof *trial);
    trial->kind = kind;
    trial->dir = base_format("no-such-folder");
    trial->notes = (ThreadNotes){base_alloc(1, sizeof(ThreadNote)), held != NULL};
    if (held)
        trial->notes.items[0] = (ThreadNote){*held, .kind = NOTE_HOLD, .place.address = held->site};
    return trial;
}

static Trial *fail_with_all(Steering steering)
{
    Trial *trial = make_trial(TRIAL_FAILED, NULL);
    ThreadNote *notes = base_resize(trial->notes.items, steering.hold_count + 1, sizeof *notes);
    for (size_t i = 0; i < steering.hold_count; i++)
        notes[i] = (ThreadNote){steering.holds[i], .kind = NOTE_HOLD,
                                .place.address = steering.holds[i].site};
    trial->notes = (ThreadNotes){notes, steering.hold_count};
    return trial;
}

Trial *__wrap_hunt_trial_run(HuntSetup *own, Steering steering);
Trial *__wrap_hunt_trial_run(HuntSetup *own, Steering steering)
{
    if (++runs == interruption)
        return make_trial(TRIAL_STOPPED, NULL);
    if (runs == fluke || (by_chance && rand_r(&dice) % 100 < by_chance))
        return fail_with_all(steering);
    if (runs == reprieve || by_chance)
        return make_trial(TRIAL_PASSED, NULL);
    if (is_match_guilty && steering.plan &&
        steering.plan->ranks->choices->choice.source == bad_choice.choice.source)
        return make_trial(TRIAL_FAILED, NULL);
    if (!steering.hold_count || is_match_guilty)
        return make_trial(TRIAL_PASSED, NULL);
    if (steering.hold_count > 1)
        return all_begin ? fail_with_all(steering) : make_trial(TRIAL_FAILED, &GUILTY);
    if (own->total == EXPERIMENTS && own->done < misses)
        return make_trial(kind_of_miss, NULL);
    return make_trial(steering.holds->site == GUILTY_SITE ? TRIAL_FAILED : TRIAL_PASSED,
                      steering.holds);
}

typedef struct {
    CulpritKind kind;
    size_t count;
    uint64_t site; /* of its last hold, or 0 */
    bool is_cut_short;
} Found;

/* The failing run had the holds `own` and `also`, and the hunt has seen `seen`. */
static Found find(const Hold *own, const Hold *also, const Hold *seen)
{
    Handovers handovers = {0};
    if (seen)
        hunt_handovers_learn(&handovers,
                             &(ThreadNotes){&(ThreadNote){*seen, .kind = NOTE_HANDOVER}, 1}, false);
    ThreadNote notes[2];
    Trial failing = {.kind = TRIAL_FAILED,
                     .has_threads = own || seen,
                     .notes = {notes, 0},
                     .schedule = has_match ? &bad : NULL,
                     .traced = true};
    if (own)
        notes[failing.notes.count++] = (ThreadNote){*own, .kind = NOTE_HOLD};
    if (also)
        notes[failing.notes.count++] = (ThreadNote){*also, .kind = NOTE_HOLD};
    Culprit culprit = hunt_culprit_find(
        &setup, &failing, &(Trial){.schedule = &good, .traced = true}, &handovers, EXPERIMENTS);
    Found found = {culprit.kind, culprit.count,
                   culprit.orders ? culprit.orders[culprit.count - 1].place.address : 0,
                   culprit.is_cut_short};
    hunt_culprit_free(&culprit);
    hunt_handovers_free(&handovers);
    return found;
}

START_TEST(a_hold_that_misses_is_tried_again)
{
    misses = UNLUCKY;
    has_match = _i / 2;
    Found found = _i % 2 ? find(&GUILTY, NULL, &INNOCENT) : find(&INNOCENT, NULL, &GUILTY);
    ck_assert_uint_eq(found.site, GUILTY_SITE);
    /* A harmless match has not taken the runs that the holds may need. */
    ck_assert_uint_lt(setup.done, EXPERIMENTS / 2);
}
END_TEST

START_TEST(a_hold_that_never_began_is_not_blamed)
{
    misses = UNLUCKY;
    kind_of_miss = TRIAL_FAILED;
    ck_assert_uint_eq(find(&INNOCENT, NULL, &GUILTY).site, GUILTY_SITE);
}
END_TEST

START_TEST(a_hold_that_never_began_is_not_blamed_beside_one_that_did)
{
    misses = EXPERIMENTS;
    Found found = find(&INNOCENT, &GUILTY, NULL);
    ck_assert_uint_eq(found.count, 1);
    ck_assert_uint_eq(found.site, GUILTY_SITE);
}
END_TEST

/* With fewer misses than experiments one hold is found, and else neither is called needed. */
START_TEST(a_hold_is_not_needed_because_another_missed)
{
    misses = _i ? EXPERIMENTS : UNLUCKY;
    all_begin = true;
    Found found = find(&INNOCENT, &GUILTY, NULL);
    ck_assert_uint_eq(found.count, _i ? 2 : 1);
    ck_assert_int_eq(found.kind, _i ? CULPRIT_SUFFICIENT : CULPRIT_MINIMAL);
    ck_assert_uint_eq(found.site, GUILTY_SITE);
}
END_TEST

START_TEST(a_hold_that_failed_by_chance_does_not_hide_the_match)
{
    has_match = is_match_guilty = true;
    fluke = 1;
    Found found = find(&INNOCENT, _i ? &GUILTY : NULL, NULL);
    ck_assert_int_eq(found.kind, CULPRIT_MINIMAL);
    ck_assert_uint_eq(found.site, 0);
}
END_TEST

START_TEST(a_run_that_passed_by_chance_neither_hides_a_match_nor_adds_one)
{
    has_match = is_match_guilty = true;
    bad.size = good.size = 2;
    reprieve = (unsigned)_i;
    Found found = find(NULL, NULL, NULL);
    ck_assert_int_eq(found.kind, CULPRIT_MINIMAL);
    ck_assert_uint_eq(found.count, 1);
    ck_assert(!found.is_cut_short);
}
END_TEST

START_TEST(a_match_that_failed_by_chance_does_not_hide_the_hold)
{
    has_match = true;
    bad.size = good.size = 1 + _i / 2;
    fluke = 1;
    Found found = find(NULL, NULL, _i % 2 ? &GUILTY : &INNOCENT);
    ck_assert_int_eq(found.kind, _i % 2 ? CULPRIT_MINIMAL : CULPRIT_DOUBTFUL);
    ck_assert_uint_eq(found.site, _i % 2 ? GUILTY_SITE : 0);
}
END_TEST

START_TEST(an_interrupted_check_proves_nothing_and_ends_the_search)
{
    has_match = true;
    is_match_guilty = !_i;
    interruption = 3;
    Found found = find(_i ? &GUILTY : NULL, NULL, &GUILTY);
    ck_assert_int_eq(found.kind, CULPRIT_DOUBTFUL);
    ck_assert(found.is_cut_short);
    ck_assert_uint_eq(runs, interruption);
}
END_TEST

START_TEST(a_failure_that_comes_by_itself_is_not_put_down_to_anything)
{
    by_chance = 20 * (1 + _i / 2);
    has_match = _i % 2;
    int doubted = 0, blamed = 0;
    for (int hunt = 0; hunt < 200; hunt++) {
        CulpritKind kind = find(&INNOCENT, NULL, NULL).kind;
        doubted += kind == CULPRIT_DOUBTFUL;
        blamed += kind > CULPRIT_DOUBTFUL;
    }
    ck_assert_int_le(blamed, has_match ? 12 : 8);
    ck_assert_int_ge(doubted, 180);
}
END_TEST

START_TEST(the_search_ends_with_its_experiments_or_at_once_without_holds)
{
    ck_assert_uint_eq(find(_i & 1 ? &INNOCENT : NULL, NULL, _i & 2 ? &INNOCENT : NULL).count, 0);
    ck_assert_uint_eq(setup.done, _i ? EXPERIMENTS : 0);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("culprit");
    TCase *tests = tcase_create("search");
    tcase_set_timeout(tests, 0);
    tcase_add_loop_test(tests, a_hold_that_misses_is_tried_again, 0, 4);
    tcase_add_test(tests, a_hold_that_never_began_is_not_blamed);
    tcase_add_test(tests, a_hold_that_never_began_is_not_blamed_beside_one_that_did);
    tcase_add_loop_test(tests, a_hold_is_not_needed_because_another_missed, 0, 2);
    tcase_add_loop_test(tests, a_hold_that_failed_by_chance_does_not_hide_the_match, 0, 2);
    tcase_add_loop_test(tests, a_run_that_passed_by_chance_neither_hides_a_match_nor_adds_one, 0,
                        3);
    tcase_add_loop_test(tests, a_match_that_failed_by_chance_does_not_hide_the_hold, 0, 4);
    tcase_add_loop_test(tests, an_interrupted_check_proves_nothing_and_ends_the_search, 0, 2);
    tcase_add_loop_test(tests, a_failure_that_comes_by_itself_is_not_put_down_to_anything, 0, 10);
    tcase_add_loop_test(tests, the_search_ends_with_its_experiments_or_at_once_without_holds, 0, 4);
    suite_add_tcase(suite, tests);
    return unit_run(suite);
}
