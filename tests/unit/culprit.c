/* The search for an order of threads to blame, with made-up runs in place of jobs. */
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
    ThreadNote *notes = base_resize(trial->notes.items, steering.hold_count, sizeof *notes);
    for (size_t i = 0; i < steering.hold_count; i++)
        notes[i] = (ThreadNote){steering.holds[i], .kind = NOTE_HOLD,
                                .place.address = steering.holds[i].site};
    trial->notes = (ThreadNotes){notes, steering.hold_count};
    return trial;
}

Trial *__wrap_hunt_trial_run(HuntSetup *own, Steering steering);
Trial *__wrap_hunt_trial_run(HuntSetup *own, Steering steering)
{
    if (by_chance)
        return make_trial(rand_r(&dice) % 100 < by_chance ? TRIAL_FAILED : TRIAL_PASSED,
                          steering.hold_count ? steering.holds : NULL);
    if (!steering.hold_count)
        return make_trial(TRIAL_PASSED, NULL);
    if (steering.hold_count > 1)
        return all_begin ? fail_with_all(steering) : make_trial(TRIAL_FAILED, &GUILTY);
    if (own->total == EXPERIMENTS && own->done < misses)
        return make_trial(kind_of_miss, NULL);
    return make_trial(steering.holds->site == GUILTY_SITE ? TRIAL_FAILED : TRIAL_PASSED,
                      steering.holds);
}

/* The site of the culprit, or 0. The failing run had the hold `own`, and the hunt has seen `seen`.
 */
static uint64_t find(const Hold *own, const Hold *seen)
{
    Handovers handovers = {0};
    if (seen)
        hunt_handovers_learn(&handovers,
                             &(ThreadNotes){&(ThreadNote){*seen, .kind = NOTE_HANDOVER}, 1}, false);
    Trial *failing = make_trial(TRIAL_FAILED, own);
    Culprit culprit = hunt_culprit_find(&setup, failing, &(Trial){0}, &handovers, EXPERIMENTS);
    uint64_t site = culprit.orders ? culprit.orders[0].place.address : 0;
    free(culprit.orders);
    free(culprit.suspects);
    hunt_trial_free(failing);
    hunt_handovers_free(&handovers);
    return site;
}

START_TEST(a_hold_that_misses_is_tried_again)
{
    misses = UNLUCKY;
    ck_assert_uint_eq(_i ? find(&GUILTY, &INNOCENT) : find(&INNOCENT, &GUILTY), GUILTY_SITE);
}
END_TEST

START_TEST(a_hold_that_never_began_is_not_blamed)
{
    misses = UNLUCKY;
    kind_of_miss = TRIAL_FAILED;
    ck_assert_uint_eq(find(&INNOCENT, &GUILTY), GUILTY_SITE);
}
END_TEST

START_TEST(a_hold_that_never_began_is_not_blamed_beside_one_that_did)
{
    misses = EXPERIMENTS;
    ThreadNote notes[] = {{INNOCENT, .kind = NOTE_HOLD}, {GUILTY, .kind = NOTE_HOLD}};
    Trial failing = {.kind = TRIAL_FAILED, .notes = {notes, COUNT_OF(notes)}};
    Culprit culprit =
        hunt_culprit_find(&setup, &failing, &(Trial){0}, &(Handovers){0}, EXPERIMENTS);
    ck_assert_uint_eq(culprit.count, 1);
    ck_assert_uint_eq(culprit.orders[0].place.address, GUILTY_SITE);
    free(culprit.orders);
    free(culprit.suspects);
}
END_TEST

/* With fewer misses than experiments one hold is found, and else neither is called needed. */
START_TEST(a_hold_is_not_needed_because_another_missed)
{
    misses = _i ? EXPERIMENTS : UNLUCKY;
    all_begin = true;
    ThreadNote notes[] = {{INNOCENT, .kind = NOTE_HOLD}, {GUILTY, .kind = NOTE_HOLD}};
    Trial failing = {.kind = TRIAL_FAILED, .notes = {notes, COUNT_OF(notes)}};
    Culprit culprit =
        hunt_culprit_find(&setup, &failing, &(Trial){0}, &(Handovers){0}, EXPERIMENTS);
    ck_assert_uint_eq(culprit.count, _i ? 2 : 1);
    ck_assert_int_eq(culprit.kind, _i ? CULPRIT_SUFFICIENT : CULPRIT_MINIMAL);
    ck_assert_uint_eq(culprit.orders[culprit.count - 1].place.address, GUILTY_SITE);
    free(culprit.orders);
    free(culprit.suspects);
}
END_TEST

static CulpritKind judge_hold(void)
{
    ThreadNote note = {INNOCENT, .kind = NOTE_HOLD};
    Trial failing = {.kind = TRIAL_FAILED, .notes = {&note, 1}};
    Culprit culprit =
        hunt_culprit_find(&setup, &failing, &(Trial){0}, &(Handovers){0}, EXPERIMENTS);
    free(culprit.orders);
    free(culprit.suspects);
    return culprit.kind;
}

START_TEST(a_failure_that_comes_by_itself_is_not_put_down_to_a_hold)
{
    by_chance = 20 * _i;
    int doubted = 0, blamed = 0;
    for (int hunt = 0; hunt < 200; hunt++) {
        CulpritKind kind = judge_hold();
        doubted += kind == CULPRIT_DOUBTFUL;
        blamed += kind > CULPRIT_DOUBTFUL;
    }
    ck_assert_int_le(blamed, 8);
    ck_assert_int_ge(doubted, 180);
}
END_TEST

START_TEST(the_search_ends_with_its_experiments_or_at_once_without_holds)
{
    ck_assert_uint_eq(find(_i & 1 ? &INNOCENT : NULL, _i & 2 ? &INNOCENT : NULL), 0);
    ck_assert_uint_eq(setup.done, _i ? EXPERIMENTS : 0);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("culprit");
    TCase *tests = tcase_create("holds");
    tcase_set_timeout(tests, 0);
    tcase_add_loop_test(tests, a_hold_that_misses_is_tried_again, 0, 2);
    tcase_add_test(tests, a_hold_that_never_began_is_not_blamed);
    tcase_add_test(tests, a_hold_that_never_began_is_not_blamed_beside_one_that_did);
    tcase_add_loop_test(tests, a_hold_is_not_needed_because_another_missed, 0, 2);
    tcase_add_loop_test(tests, a_failure_that_comes_by_itself_is_not_put_down_to_a_hold, 1, 6);
    tcase_add_loop_test(tests, the_search_ends_with_its_experiments_or_at_once_without_holds, 0, 4);
    suite_add_tcase(suite, tests);
    return unit_run(suite);
}
