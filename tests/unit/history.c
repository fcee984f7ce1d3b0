/* What a reader works out from the events: fates, message ids and communicators. */
#include <stdlib.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "tests/unit/unit.h"

static Writer *writer;
static Pending pending;
static RankFile file;
static History history;

static void add(Event event)
{
    if (!writer)
        writer = sample_writer(".", 0);
    format_stream_append(&writer->streams[STREAM_CALLS], event);
}

static Posted *post(int32_t peer, int32_t tag)
{
    add((Event){.kind = EVENT_POST,
                .flags = format_wildcard_flags(peer, tag),
                .comm = COMM_ID_WORLD,
                .peer = peer,
                .tag = tag});
    return format_pending_post(&pending, COMM_ID_WORLD, peer, tag);
}

static void tell(Posted *posted, EventKind kind, uint8_t flags, int32_t peer, int32_t tag)
{
    Event event = format_pending_event(posted, kind);
    event.flags |= flags;
    event.peer = peer;
    event.tag = tag;
    add(event);
    if (format_event_ends_pending(&event))
        format_pending_remove(&pending, posted);
    else if (kind != EVENT_UNRESOLVED)
        format_pending_settle(&pending, posted);
}

static void start_reading(void)
{
    format_writer_close(writer);
    ck_assert(format_rank_open(&file, ".", 0));
    format_history_open(&history, &file);
}

static Step next(EventKind kind)
{
    Step step;
    do
        REQUIRE(format_history_next(&history, &step));
    while (step.event.kind != kind);
    return step;
}

START_TEST(ids_follow_posting_order_whatever_the_order_observed)
{
    enum { COUNT = 3000, PEERS = 3, TAGS = 2 };
    static struct {
        Posted *posted;
        int32_t peer, tag;
        int64_t id;
    } open[COUNT], observed[COUNT];
    int64_t channels[PEERS][TAGS] = {{0}};
    uint64_t state = (uint64_t)_i;
    uint64_t depth = 1 + sample_below(&state, _i % 2 ? 6 : 400);
    for (uint64_t posts = 0, held = 0, seen = 0; seen < COUNT;) {
        if (posts < COUNT && held <= sample_below(&state, depth)) {
            int32_t peer = open[held].peer = (int32_t)sample_below(&state, PEERS);
            int32_t tag = open[held].tag = (int32_t)sample_below(&state, TAGS);
            uint64_t wild = sample_below(&state, 4);
            open[held].id = channels[peer][tag]++;
            open[held++].posted = post(wild & 1 ? WILDCARD : peer, wild & 2 ? WILDCARD : tag);
            posts++;
            continue;
        }
        uint64_t at = sample_below(&state, held);
        EventKind kind = sample_below(&state, 4) ? EVENT_RECEIVE : EVENT_MATCH;
        tell(open[at].posted, kind, 0, open[at].peer, open[at].tag);
        if (kind == EVENT_RECEIVE) {
            observed[seen++] = open[at];
            open[at] = open[--held];
        }
    }
    ck_assert(pending.count == 0 && pending.by_seq.count == 0);
    start_reading();
    for (int i = 0; i < COUNT; i++) {
        Step step = next(EVENT_RECEIVE);
        REQUIRE(step.event.peer == observed[i].peer && step.message_id == observed[i].id);
    }
}
END_TEST

START_TEST(patterns_do_not_pile_up_with_the_tags_used)
{
    for (int32_t tag = 0; tag < 4 * PENDING_KEPT_PATTERNS; tag++)
        format_pending_remove(&pending, format_pending_post(&pending, COMM_ID_WORLD, 0, tag));
    ck_assert_uint_le(pending.patterns.count, PENDING_KEPT_PATTERNS);
}
END_TEST

START_TEST(each_kind_of_fate_is_known_at_the_posting)
{
    post(WILDCARD, 1);
    tell(post(WILDCARD, 2), EVENT_UNRESOLVED, 0, WILDCARD, 2);
    tell(post(3, 3), EVENT_RECEIVE, FLAG_CANCELLED, 3, 3);
    Posted *repaid = post(WILDCARD, WILDCARD);
    tell(repaid, EVENT_UNRESOLVED, 0, WILDCARD, WILDCARD);
    tell(repaid, EVENT_DROP, 0, 3, 3);
    start_reading();
    ck_assert_int_eq(next(EVENT_POST).match.kind, MATCH_UNKNOWN);
    ck_assert_int_eq(next(EVENT_POST).match.kind, MATCH_UNRESOLVED);
    ck_assert_int_eq(next(EVENT_POST).match.kind, MATCH_CANCELLED);
    Step step = next(EVENT_POST);
    ck_assert(step.match.kind == MATCH_KNOWN && step.match.peer == 3 && step.match.tag == 3);
    ck_assert_int_eq(step.message_id, 0);
    ck_assert_uint_eq(history.unresolved, 1);
}
END_TEST

START_TEST(a_fate_is_found_at_the_windows_edge_and_beyond)
{
    int between = LOOKAHEAD_WINDOW - 3 + _i;
    Posted *late = post(WILDCARD, 9);
    for (int i = 0; i < between; i++)
        tell(post(WILDCARD, 0), EVENT_RECEIVE, 0, i % 3, 0);
    tell(late, EVENT_RECEIVE, 0, 2, 9);
    start_reading();
    Match fate = next(EVENT_POST).match;
    ck_assert(fate.kind == MATCH_KNOWN && fate.peer == 2 && fate.tag == 9);
    for (int i = 0; i < between; i++) {
        Step step = next(EVENT_POST);
        REQUIRE(step.match.peer == i % 3 && step.message_id == i / 3);
    }
}
END_TEST

START_TEST(a_probe_names_the_message_that_the_next_receive_takes)
{
    Event event = {.comm = COMM_ID_WORLD, .flags = FLAG_DIRECT, .peer = 1, .tag = 4, .bytes = 800};
    const EventKind kinds[] = {EVENT_RECEIVE, EVENT_SEND, EVENT_PROBE, EVENT_RECEIVE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        event.kind = (uint8_t)kinds[i];
        add(event);
    }
    start_reading();
    ck_assert_int_eq(next(EVENT_SEND).message_id, 0);
    ck_assert_int_eq(next(EVENT_PROBE).message_id, 1);
    Step step = next(EVENT_RECEIVE);
    ck_assert_str_eq(format_describe_step(&step), "from rank 1, message 1, tag 4, 800 bytes");
}
END_TEST

START_TEST(a_reused_communicator_number_is_a_new_communicator)
{
    const uint32_t comm = COMM_ID_FIRST_CREATED;
    for (int i = 0; i < 2; i++) {
        add((Event){.kind = EVENT_CALL, .call = CALL_MPI_Comm_split, .comm = COMM_ID_WORLD});
        add((Event){.kind = EVENT_COMM, .comm = comm, .index = COMM_ID_WORLD, .peer = 2});
        add((Event){.kind = EVENT_MEMBERS, .comm = comm, .peer = 2 + i, .tag = -2, .index = 2});
        add((Event){.kind = EVENT_SEND, .comm = comm, .peer = 1});
    }
    start_reading();
    for (int i = 0; i < 2; i++) {
        Step step = next(EVENT_SEND);
        ck_assert_str_eq(step.comm->name, i ? "world.2" : "world.1");
        ck_assert_int_eq(format_comm_peer(step.comm, 1), i);
        ck_assert_int_eq(step.message_id, 0);
    }
}
END_TEST

START_TEST(a_receive_that_was_never_posted_is_corrupt)
{
    add((Event){.kind = EVENT_RECEIVE, .comm = COMM_ID_WORLD});
    start_reading();
    Step step;
    ck_assert(!format_history_next(&history, &step) && history.corrupt);
}
END_TEST

void history_tests(TCase *tests)
{
    tcase_add_loop_test(tests, ids_follow_posting_order_whatever_the_order_observed, 0, 20);
    tcase_add_test(tests, patterns_do_not_pile_up_with_the_tags_used);
    tcase_add_test(tests, each_kind_of_fate_is_known_at_the_posting);
    tcase_add_loop_test(tests, a_fate_is_found_at_the_windows_edge_and_beyond, 0, 6);
    tcase_add_test(tests, a_probe_names_the_message_that_the_next_receive_takes);
    tcase_add_test(tests, a_reused_communicator_number_is_a_new_communicator);
    tcase_add_test(tests, a_receive_that_was_never_posted_is_corrupt);
}
