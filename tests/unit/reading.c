/* Readings of clocks and entropy come back bit for bit. */
#include "libformat/reading.h"

#include <string.h>

#include "tests/unit/unit.h"

static uint64_t any_word(uint64_t *state)
{
    uint64_t word = sample_below(state, UINT32_MAX) << 32 | sample_below(state, UINT32_MAX);
    return word >> sample_below(state, 64);
}

/* Any pattern of bits is a double: infinities, NaNs and negative numbers too. */
static void change(Reading *reading, uint64_t *state)
{
    reading->anchor += sample_below(state, 4) ? 0 : any_word(state) >> 24;
    for (int i = 0; i < format_sources[reading->series.source].fields; i++)
        if (sample_below(state, 2))
            reading->fields[i] =
                (int64_t)(sample_below(state, 2) ? any_word(state) : -any_word(state));
    if (reading->series.source == SOURCE_WTIME)
        format_reading_set_seconds(reading, format_reading_seconds(reading));
    reading->size = 1 + sample_below(state, sizeof reading->fields);
}

START_TEST(any_series_comes_back)
{
    uint64_t state = (uint64_t)_i;
    uint8_t entropy[READING_FIELDS * sizeof(int64_t)];
    for (size_t i = 0; i < sizeof entropy; i++)
        entropy[i] = (uint8_t)any_word(&state);
    Reading reading = {.series = {~any_word(&state), (uint16_t)_i, -1}, .entropy = entropy};
    Reading last = {0};
    Reading back = {0};
    for (int i = 0; i < 20000; i++) {
        change(&reading, &state);
        if (sample_below(&state, 100) == 0)
            last = (Reading){0};
        PackedReading packed;
        format_reading_pack(&last, &reading, &packed);
        format_reading_unpack(&back, &packed.event, packed.value, packed.blob);
        REQUIRE(format_series_equal(&back.series, &reading.series) &&
                back.anchor == reading.anchor);
        REQUIRE(memcmp(back.fields, reading.fields, sizeof back.fields) == 0);
        REQUIRE(format_sources[_i].fields ||
                (back.size == reading.size && back.entropy == entropy));
    }
}
END_TEST

START_TEST(whole_nanoseconds_predict_a_time_to_a_rounding)
{
    uint64_t state = 1;
    Reading last = {0};
    for (int i = 0; i < 20000; i++) {
        int64_t seconds = (int64_t)sample_below(&state, 100000);
        int64_t nanoseconds = 1 + (int64_t)sample_below(&state, 999999999);
        Reading reading = {0};
        format_reading_set_seconds(&reading, (double)seconds + 1e-9 * (double)nanoseconds);
        PackedReading packed;
        format_reading_pack(&last, &reading, &packed);
        REQUIRE(reading.fields[WTIME_NANOSECONDS] == seconds * 1000000000 + nanoseconds);
        REQUIRE(packed.event.bytes >= -2 && packed.event.bytes <= 2);
    }
}
END_TEST

void reading_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_series_comes_back, 0, SOURCE_COUNT);
    tcase_add_test(tests, whole_nanoseconds_predict_a_time_to_a_rounding);
}
