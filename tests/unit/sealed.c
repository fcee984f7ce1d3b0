/* The forms that sealing gives irregular calls and cycle counts are smaller, and lose nothing. */
#include <string.h>

#include "libformat/reading.h"
#include "libformat/sealed.h"
#include "tests/unit/unit.h"

enum { EVENTS = 100000 };

typedef struct {
    Event event;
    uint64_t value;
} Item;

static Item items[EVENTS + 4];
static const uint8_t BLOB[] = "entropy";

static Event cycles(uint64_t calls)
{
    return format_reading_event(&(Series){.source = SOURCE_CYCLES}, calls, FLAG_VALUE | FLAG_BLOB);
}

/* A loop of 40 stretches of different lengths, each of which varies by a sixteenth. */
static void make_loop_of_intervals(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < EVENTS; i++) {
        uint64_t place = i % 40;
        uint64_t usual = (uint64_t)64 << sample_below(&place, 10);
        items[i] = (Item){cycles(i % 40 == 0), 4 * (usual + sample_below(&state, usual / 16))};
    }
}

/* Values of every width, among events that have a blob too or instead. */
static void make_odd_intervals(uint64_t state)
{
    int shift = (int)state % 64;
    for (size_t i = 0; i < EVENTS; i++) {
        uint64_t value = sample_below(&state, 4) ? sample_below(&state, 0) : UINT64_MAX;
        items[i] = (Item){cycles(0), value >> sample_below(&state, 64) << shift};
        if (sample_below(&state, 10) == 0)
            items[i].event.bytes = (int64_t)sample_below(&state, sizeof BLOB);
        if (sample_below(&state, 10) == 0)
            items[i].event.flags = FLAG_BLOB;
    }
}

/* One or two of four receives complete, and each is then posted again. */
static void make_receives(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < EVENTS;) {
        int first = (int)sample_below(&state, 4);
        int count = first < 3 && sample_below(&state, 3) == 0 ? 2 : 1;
        for (int j = 0; j < count; j++)
            items[i++] = (Item){{.kind = EVENT_RECEIVE,
                                 .flags = j + 1 < count ? FLAG_MORE : 0,
                                 .tag = first + j,
                                 .index = first + j},
                                0};
        for (int j = 0; j < count; j++)
            items[i++] = (Item){{.kind = EVENT_POST, .tag = first + j}, 0};
    }
}

static Writer *write_items(const char *dir, BlockType stream, size_t count)
{
    REQUIRE(base_make_folder(dir));
    Writer *writer = sample_writer(dir, 0);
    for (size_t i = 0; i < count; i++)
        format_stream_append_with(&writer->streams[stream], items[i].event, items[i].value, BLOB);
    return writer;
}

/* Returns the size of the file. */
static off_t assert_items_come_back(const char *dir, BlockType stream)
{
    format_writer_close(write_items(dir, stream, EVENTS));
    RankFile file;
    REQUIRE(format_rank_open(&file, dir, 0) && file.damage == DAMAGE_NONE);
    Cursor *cursor = format_cursor_open(&file, stream);
    for (const Item *item = items; item < items + EVENTS; item++) {
        const Event *event = format_cursor_next(cursor);
        REQUIRE(event && format_event_equal(event, &item->event));
        REQUIRE(!format_event_has_value(event) || cursor->value == item->value);
        REQUIRE(!(event->flags & FLAG_BLOB) || !memcmp(cursor->blob, BLOB, (size_t)event->bytes));
    }
    REQUIRE(!format_cursor_next(cursor) && !cursor->corrupt);
    return file.file_size;
}

/* The stream of answers is sealed plainly, whatever it holds. */
static double size_over_plain(BlockType stream)
{
    return (double)assert_items_come_back("shaped", stream) /
           (double)assert_items_come_back("plain", STREAM_ANSWERS);
}

START_TEST(a_loop_of_intervals_shrinks)
{
    make_loop_of_intervals();
    ck_assert_double_lt(size_over_plain(STREAM_CLOCKS), 0.8);
}
END_TEST

START_TEST(receives_that_complete_together_shrink)
{
    make_receives();
    ck_assert_double_lt(size_over_plain(STREAM_CALLS), 0.9);
}
END_TEST

START_TEST(any_intervals_come_back)
{
    make_odd_intervals((uint64_t)_i * 9);
    assert_items_come_back("odd", STREAM_CLOCKS);
}
END_TEST

static SealedScratch scratch;
static uint8_t joined[BLOCK_MAX_SIZE];
static Model decoded;

static size_t join(const Model *model)
{
    Column columns[SEALED_COLUMNS];
    size_t count = format_sealed_encode(STREAM_CLOCKS, model, &scratch, columns);
    uint8_t *end = joined;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, columns[i].data, columns[i].size);
    return (size_t)(end - joined);
}

START_TEST(intervals_that_are_cut_or_too_long_are_refused)
{
    make_odd_intervals(0);
    size_t size = join(write_items("odd", STREAM_CLOCKS, 200)->streams[STREAM_CLOCKS].model);
    ck_assert(joined[0] == INTERVALS_MARK && format_sealed_decode(joined, size, &decoded));
    ck_assert(!format_sealed_decode(joined, size + 1, &decoded));
    while (size-- > 0)
        REQUIRE(!format_sealed_decode(joined, size, &decoded));
}
END_TEST

/* A rank may be killed between storing a value and committing its event. */
START_TEST(values_that_do_not_match_their_events_stay_as_they_are)
{
    make_loop_of_intervals();
    Model *model = write_items("loop", STREAM_CLOCKS, 200)->streams[STREAM_CLOCKS].model;
    model->value_bytes = _i ? model->value_bytes + 1 : model->value_bytes - 1;
    ck_assert(format_sealed_decode(joined, join(model), &decoded));
    ck_assert_uint_eq(decoded.value_bytes, model->value_bytes);
    ck_assert_mem_eq(decoded.values, model->values, model->value_bytes);
}
END_TEST

void sealed_tests(TCase *tests)
{
    tcase_add_test(tests, a_loop_of_intervals_shrinks);
    tcase_add_test(tests, receives_that_complete_together_shrink);
    tcase_add_loop_test(tests, any_intervals_come_back, 0, 8);
    tcase_add_test(tests, intervals_that_are_cut_or_too_long_are_refused);
    tcase_add_loop_test(tests, values_that_do_not_match_their_events_stay_as_they_are, 0, 2);
}
