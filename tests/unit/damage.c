/* Each kind of damage is found and named, and what lies before it stays readable. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/unit/unit.h"

enum { SEED = 7, EVENTS = 12 };

/* Returns the size of the file, which has a block of each type. */
static off_t write_rank(const char *dir, int rank, bool closed)
{
    Writer *writer = sample_writer(dir, rank);
    unit_write_samples(&writer->streams[STREAM_CALLS], SEED, EVENTS);
    format_stream_seal(&writer->streams[STREAM_CALLS]);
    unit_write_samples(&writer->streams[STREAM_CLOCKS], SEED, EVENTS);
    if (closed)
        format_writer_close(writer);
    return writer->file.offset;
}

/* Returns the number of calls that can still be read. */
static uint64_t assert_damage(Damage expected, const char *words)
{
    RankFile file;
    bool opened = format_rank_open(&file, ".", 0);
    if (file.damage != expected || !strstr(file.problem, words) || !strstr(file.problem, "rank-0"))
        ck_abort_msg("damage %d, not %d: %s", file.damage, expected, file.problem);
    uint64_t usable = opened ? unit_read_samples(&file, STREAM_CALLS, SEED) : 0;
    format_rank_close(&file);
    return usable;
}

static void flip(const char *path, off_t bit)
{
    int fd = open(path, O_RDWR);
    uint8_t byte = 0;
    REQUIRE(pread(fd, &byte, 1, bit / 8) == 1);
    byte ^= 1 << bit % 8;
    REQUIRE(pwrite(fd, &byte, 1, bit / 8) == 1);
    close(fd);
}

START_TEST(every_flipped_bit_is_found)
{
    off_t size = write_rank(".", 0, true);
    uint64_t usable = 0;
    for (off_t bit = 0; bit < 8 * size; bit++) {
        flip("rank-0.mpirr", bit);
        usable = assert_damage(DAMAGE_CORRUPT, "corrupt");
        flip("rank-0.mpirr", bit);
    }
    ck_assert_uint_eq(usable, EVENTS);
}
END_TEST

START_TEST(every_cut_is_found)
{
    for (off_t size = write_rank(".", 0, true), last = size - 1; size-- > 0;) {
        REQUIRE(truncate("rank-0.mpirr", size) == 0);
        uint64_t usable = assert_damage(DAMAGE_CUT, "cut short");
        REQUIRE(size < last || usable == EVENTS);
    }
}
END_TEST

START_TEST(missing_and_foreign_files_are_told_apart)
{
    assert_damage(DAMAGE_MISSING, "missing");
    FILE *file = fopen("rank-0.mpirr", "w");
    fputs("These are notes about a run, and long enough to be taken for a header.\n", file);
    fclose(file);
    assert_damage(DAMAGE_NOT_RECORD, "not an mpirr record");
    ck_assert(unlink("rank-0.mpirr") == 0 && mkdir("rank-0.mpirr", 0777) == 0);
    assert_damage(DAMAGE_UNREADABLE, "cannot read");
}
END_TEST

START_TEST(a_header_with_a_good_checksum_is_still_checked)
{
    write_rank(".", 0, true);
    int fd = open("rank-0.mpirr", O_RDWR);
    BlockHeader header;
    ck_assert(base_read_at(fd, &header, sizeof header, 0));
    header.version += _i == 0;
    header.size |= _i == 1 ? UINT32_MAX : 0;
    header.stored_size |= _i == 2 ? UINT32_MAX : 0;
    header.header_crc = (uint32_t)crc32(0, (Bytef *)&header, offsetof(BlockHeader, header_crc));
    ck_assert(base_write_all(fd, &header, sizeof header));
    assert_damage(_i == 0 ? DAMAGE_NEWER : DAMAGE_CORRUPT, _i == 0 ? "newer" : "corrupt");
}
END_TEST

START_TEST(another_ranks_file_or_tail_is_refused)
{
    write_rank(".", 0, false);
    write_rank(".", 1, false);
    ck_assert(rename(_i ? "rank-1.tail" : "rank-1.mpirr", _i ? "rank-0.tail" : "rank-0.mpirr") ==
              0);
    ck_assert_uint_eq(assert_damage(DAMAGE_MIXED, "mixed up"), _i ? EVENTS : 0);
}
END_TEST

START_TEST(a_lost_tail_leaves_the_sealed_blocks)
{
    write_rank(".", 0, false);
    flip("rank-0.tail", 0);
    ck_assert_uint_eq(assert_damage(DAMAGE_CORRUPT, "rank-0.tail"), EVENTS);
    unlink("rank-0.tail");
    ck_assert_uint_eq(assert_damage(DAMAGE_CUT, "rank-0.tail"), EVENTS);
}
END_TEST

START_TEST(bytes_after_the_end_are_found)
{
    ck_assert(truncate("rank-0.mpirr", write_rank(".", 0, true) + 1) == 0);
    ck_assert_uint_eq(assert_damage(DAMAGE_CORRUPT, "corrupt"), EVENTS);
}
END_TEST

void damage_tests(TCase *tests)
{
    tcase_add_test(tests, every_flipped_bit_is_found);
    tcase_add_test(tests, every_cut_is_found);
    tcase_add_test(tests, missing_and_foreign_files_are_told_apart);
    tcase_add_loop_test(tests, a_header_with_a_good_checksum_is_still_checked, 0, 3);
    tcase_add_loop_test(tests, another_ranks_file_or_tail_is_refused, 0, 2);
    tcase_add_test(tests, a_lost_tail_leaves_the_sealed_blocks);
    tcase_add_test(tests, bytes_after_the_end_are_found);
}
