/* Whatever is appended comes back, through the codec, the writer and the reader. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/codec.h"
#include "libformat/cursor.h"
#include "tests/unit/unit.h"

void unit_write_samples(Stream *stream, uint64_t seed, uint64_t count)
{
    static Sample sample;
    for (Sampler sampler = sample_open(seed); count > 0; count--) {
        sample_next(&sampler, &sample);
        sample_append(stream, &sample);
    }
}

uint64_t unit_read_samples(const RankFile *file, BlockType stream, uint64_t seed)
{
    static Sample sample;
    Sampler sampler = sample_open(seed);
    Cursor *cursor = format_cursor_open(file, stream);
    for (const Event *event; (event = format_cursor_next(cursor));) {
        sample_next(&sampler, &sample);
        REQUIRE(format_event_equal(event, &sample.event));
        REQUIRE(!format_event_has_value(event) || cursor->value == sample.value);
        REQUIRE(!(event->flags & FLAG_BLOB) ||
                memcmp(cursor->blob, sample.blob, (size_t)event->bytes) == 0);
    }
    REQUIRE(!format_cursor_next(cursor) && !cursor->corrupt);
    uint64_t count = cursor->count;
    format_cursor_close(cursor);
    return count;
}

static void assert_holds(uint64_t seed, uint64_t count, bool has_tail)
{
    RankFile file;
    ck_assert(format_rank_open(&file, ".", 1));
    ck_assert_msg(file.damage == DAMAGE_NONE, "%s", file.problem);
    ck_assert_int_eq(file.tail != NULL, has_tail);
    ck_assert_int_eq(access("rank-1.tail", F_OK) == 0, has_tail);
    ck_assert_uint_eq(file.status.calls, count);
    ck_assert_uint_eq(unit_read_samples(&file, STREAM_CALLS, seed), count);
    ck_assert_uint_eq(unit_read_samples(&file, STREAM_CLOCKS, ~seed), count / 8);
    ck_assert(format_rank_seal(&file));
    format_rank_close(&file);
}

START_TEST(any_series_comes_back)
{
    uint64_t seed = (uint64_t)_i;
    uint64_t state = seed;
    uint64_t count = sample_below(&state, _i % 4 ? 60000 : 20);
    Writer *writer = sample_writer(".", 1);
    unit_write_samples(&writer->streams[STREAM_CLOCKS], ~seed, count / 8);
    unit_write_samples(&writer->streams[STREAM_CALLS], seed, count);
    writer->tail->status.calls = count;
    if (_i % 3)
        format_writer_close(writer);
    else
        assert_holds(seed, count, true);
    assert_holds(seed, count, false);
}
END_TEST

START_TEST(a_regular_loop_takes_constant_space)
{
    Writer *writer = sample_writer(".", 0);
    for (int i = 0; i < 3000000; i++)
        format_stream_append(&writer->streams[STREAM_CALLS],
                             (Event){.kind = EVENT_SEND, .tag = i % 3});
    ck_assert_uint_eq(writer->streams[STREAM_CALLS].surprises, 4);
    format_writer_close(writer);
    ck_assert_int_lt(writer->file.offset, 400);
}
END_TEST

START_TEST(a_run_that_fills_its_counter_goes_on_in_a_new_block)
{
    const Event event = {.kind = EVENT_SEND};
    Writer *writer = sample_writer(".", 0);
    Stream *stream = &writer->streams[STREAM_CALLS];
    format_stream_append(stream, event);
    format_stream_append(stream, event);
    stream->model->runs[1].count = UINT32_MAX - 1;
    for (int i = 0; i < 3; i++)
        format_stream_append(stream, event);
    format_writer_close(writer);

    RankFile file;
    ck_assert(format_rank_open(&file, ".", 0));
    Cursor *cursor = format_cursor_open(&file, STREAM_CALLS);
    ck_assert(format_cursor_next(cursor) && format_cursor_next(cursor));
    ck_assert_uint_eq(cursor->successors[1].left, UINT32_MAX - 1);
    cursor->successors[1].left = 0;
    ck_assert(format_cursor_next(cursor) && format_cursor_next(cursor) &&
              !format_cursor_next(cursor));
}
END_TEST

START_TEST(a_block_cut_anywhere_before_its_values_is_refused)
{
    static uint8_t scratch[BLOCK_MAX_SIZE];
    static uint8_t joined[BLOCK_MAX_SIZE];
    static Model decoded;
    Stream *stream = &sample_writer(".", 0)->streams[STREAM_CALLS];
    unit_write_samples(stream, (uint64_t)_i, 60);
    Column columns[CODEC_COLUMNS];
    format_codec_encode(stream->model, scratch, columns);
    uint8_t *end = joined;
    for (int i = 0; i < CODEC_COLUMNS - 1; i++)
        end = mempcpy(end, columns[i].data, columns[i].size);
    ck_assert(format_codec_decode(joined, (size_t)(end - joined), &decoded));
    while (end-- > joined)
        REQUIRE(!format_codec_decode(joined, (size_t)(end - joined), &decoded));
}
END_TEST

void stream_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_series_comes_back, 0, 100);
    tcase_add_test(tests, a_regular_loop_takes_constant_space);
    tcase_add_test(tests, a_run_that_fills_its_counter_goes_on_in_a_new_block);
    tcase_add_loop_test(tests, a_block_cut_anywhere_before_its_values_is_refused, 0, 8);
}
