/* libformat's small modules. */
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "libformat/origins.h"
#include "tests/unit/unit.h"

START_TEST(a_map_agrees_with_an_array)
{
    enum { KEYS = 700 };
    uintptr_t expected[KEYS] = {0};
    Map map = {0};
    uint64_t state = (uint64_t)_i;
    for (uintptr_t value = 1; value < 100000; value++) {
        uint64_t key = sample_below(&state, KEYS);
        REQUIRE((uintptr_t)base_map_get(&map, key / 7, key % 7) == expected[key]);
        if (sample_below(&state, 2)) {
            base_map_put(&map, key / 7, key % 7)->number = expected[key] = value;
        } else {
            REQUIRE((uintptr_t)base_map_remove(&map, key / 7, key % 7) == expected[key]);
            expected[key] = 0;
        }
    }
    ck_assert_uint_le(map.capacity, 4 * KEYS);
}
END_TEST

START_TEST(varints_come_back_and_a_cut_one_fails)
{
    for (int bit = 0; bit < 64; bit++)
        for (uint64_t offset = 0; offset < 3; offset++) {
            uint64_t value = (1ULL << bit) - offset;
            uint8_t bytes[VARINT_MAX];
            uint8_t *end = base_varint_put(bytes, base_zigzag(value));
            Bytes whole = {bytes, end, false};
            Bytes cut = {bytes, end - 1, false};
            ck_assert(base_unzigzag(base_varint_get(&whole)) == value && whole.at == end);
            base_varint_get(&cut);
            ck_assert(cut.failed && !whole.failed);
        }
}
END_TEST

START_TEST(meta_keeps_repeats_and_empty_values_in_order)
{
    Meta meta = {0};
    format_meta_add(&meta, "arg", "");
    format_meta_add(&meta, "cwd", "arg");
    format_meta_add_number(&meta, "arg", -5);
    const char *first = format_meta_next(&meta, "arg", NULL);
    const char *second = format_meta_next(&meta, "arg", first);
    ck_assert_str_eq(first, "");
    ck_assert_str_eq(second, "-5");
    ck_assert_ptr_null(format_meta_next(&meta, "arg", second));
    ck_assert_int_eq(format_meta_number(&meta, "size", 7), 7);
}
END_TEST

START_TEST(meta_keeps_mpi_settings_and_no_secrets)
{
    clearenv();
    setenv("HOME", "/home", 1);
    setenv("OMPI_MCA_auth_token", "hidden", 1);
    setenv("UCX_TLS", "self", 1);
    Meta meta = {0};
    format_meta_add_environment(&meta);
    const char *only = format_meta_get(&meta, "env", "");
    ck_assert_str_eq(only, "UCX_TLS=self");
    ck_assert_ptr_null(format_meta_next(&meta, "env", only));
}
END_TEST

START_TEST(a_garbled_status_becomes_safe)
{
    static RankStatus status;
    memset(&status, 0xff, sizeof status);
    format_status_sanitize(&status);
    ck_assert_uint_eq(status.ending.kind, ENDING_NONE);
    ck_assert_uint_eq(status.activity.need_count, STATUS_NEEDS);
    ck_assert_uint_eq(status.ending.backtrace.frame_count, STATUS_FRAMES);
    ck_assert_uint_eq(status.ending.backtrace.frames[0].module, STATUS_MODULES);
    ck_assert_uint_lt(strlen(status.ending.text), sizeof status.ending.text);
}
END_TEST

START_TEST(calls_and_threads_have_names)
{
    ck_assert_str_eq(format_call_name(CALL_MPI_Testsome), "MPI_Testsome");
    ck_assert_str_eq(format_call_name(CALL_COUNT), format_call_name(CALL_NONE));
    ck_assert_str_eq(format_describe_thread(0), "main");
    ck_assert_str_eq(format_describe_thread(2 << THREAD_NAME_BITS | 1), "main.2.1");
}
END_TEST

START_TEST(a_move_leads_only_to_a_plain_path)
{
    static const char *const cases[][2] = {
        {"/old", "/old/file"}, {"/..", "/new/file"}, {"/a/..", "/new/file"}, {"/", "/new/file"}};
    const char *from = cases[_i][0];
    JournalEntry entries[] = {{{.use = FILE_MOVED, .time = 1}, "/new", from, strlen(from) + 1},
                              {{.use = FILE_SEEN, .time = 2}, "/new/file", NULL, 0}};
    PathHistory history = {"/new/file", &entries[1], 1, 1 << FILE_SEEN};
    Origins origins;
    format_origins_trace(
        &origins,
        &(Inventory){.paths = &history, .path_count = 1, .entries = entries, .entry_count = 2});
    ck_assert_str_eq(origins.items[0].path, cases[_i][1]);
    format_origins_free(&origins);
}
END_TEST

void parts_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_map_agrees_with_an_array, 0, 4);
    tcase_add_test(tests, varints_come_back_and_a_cut_one_fails);
    tcase_add_test(tests, meta_keeps_repeats_and_empty_values_in_order);
    tcase_add_test(tests, meta_keeps_mpi_settings_and_no_secrets);
    tcase_add_test(tests, a_garbled_status_becomes_safe);
    tcase_add_test(tests, calls_and_threads_have_names);
    tcase_add_loop_test(tests, a_move_leads_only_to_a_plain_path, 0, 4);
}
