/* The data of an extract comes back under each packing, and damage to it is found. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libformat/extract.h"
#include "tests/unit/unit.h"

enum { DATA = BLOCK_FIRST_SECTION + SECTION_DATA, WORDS = SECTION_BLOCK / 8 };

static uint64_t words[WORDS];
static uint8_t unpacked[SECTION_BLOCK];

/* Makes words that suit the packing. */
static const uint8_t *make_data(Packing packing)
{
    uint64_t state = 1;
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t noise = sample_below(&state, 1 << 16);
        for (int part = 1; part < 4; part++)
            noise = noise << 16 | sample_below(&state, 1 << 16);
        words[i] = packing == PACKING_PLANES          ? i << 32 | noise >> 48
                   : packing == PACKING_LZ4 && i % 16 ? 0
                                                      : noise;
    }
    return (const uint8_t *)words;
}

/* Returns a file that is just past its only block. */
static BlockFile write_block(const uint8_t *data, size_t size, BlockHeader *header)
{
    BlockFile file = {.fd = memfd_create("block", 0)};
    BulkPacker *packer = format_bulk_packer(size);
    REQUIRE(format_bulk_append(packer, &file, (BlockType)DATA, data, size));
    free(packer);
    file = (BlockFile){.fd = file.fd};
    REQUIRE(format_block_next(&file, header));
    return file;
}

START_TEST(data_gets_the_packing_that_suits_it)
{
    BlockHeader header;
    write_block(make_data((Packing)_i), SECTION_BLOCK, &header);
    ck_assert_int_eq(header.packing, _i);
    ck_assert_uint_le(header.stored_size, _i == PACKING_NONE ? SECTION_BLOCK : SECTION_BLOCK / 3);
}
END_TEST

START_TEST(any_size_comes_back_from_any_address)
{
    const uint8_t *data = make_data((Packing)_i);
    for (size_t size = 1; size < SECTION_BLOCK - 8; size += 1 + size / 50) {
        BlockHeader header;
        BlockFile file = write_block(data + size % 8, size, &header);
        memset(unpacked, 1, size + 1);
        REQUIRE(format_block_read(&file, &header, NULL));
        REQUIRE(format_bulk_read(&file, &header, unpacked));
        REQUIRE(memcmp(unpacked, data + size % 8, size) == 0 && unpacked[size] == 1);
        close(file.fd);
    }
}
END_TEST

START_TEST(every_changed_byte_is_found)
{
    BlockHeader header;
    BlockFile file = write_block(make_data((Packing)_i), 2000, &header);
    ck_assert_int_eq(header.packing, _i);
    uint8_t *bytes = mmap(NULL, (size_t)file.offset, PROT_WRITE, MAP_SHARED, file.fd, 0);
    for (off_t at = sizeof header; at < file.offset; bytes[at++] ^= 1) {
        bytes[at] ^= 1;
        REQUIRE(format_damage_of(format_block_read(&file, &header, NULL)) == DAMAGE_CORRUPT);
        REQUIRE(format_damage_of(format_bulk_read(&file, &header, unpacked)) == DAMAGE_CORRUPT);
    }
}
END_TEST

START_TEST(a_block_with_good_checksums_is_still_checked)
{
    /* In LZ4, these are four bytes that stand for themselves. */
    static const char stored[5] = "\100data";
    static const struct {
        int type, packing;
        size_t size;
    } wrong[] = {{DATA, PACKING_LZ4, 3},    {DATA, PACKING_LZ4, 5},
                 {DATA, PACKING_PLANES, 0}, {DATA, PACKING_PLANES, 1000},
                 {DATA, PACKING_NONE, 4},   {DATA, PACKING_NONE, 6},
                 {DATA, PACKING_COUNT, 4},  {STREAM_CALLS, PACKING_NONE, 5}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        BlockFile file = {.fd = memfd_create("block", 0)};
        REQUIRE(format_block_append_packed(&file, (BlockType)wrong[i].type,
                                           (Packing)wrong[i].packing, wrong[i].size, stored,
                                           sizeof stored));
        file = (BlockFile){.fd = file.fd};
        BlockHeader header;
        bool read = format_block_next(&file, &header) && format_bulk_read(&file, &header, unpacked);
        ck_assert_msg(format_damage_of(read) == DAMAGE_CORRUPT && !unpacked[wrong[i].size],
                      "case %zu", i);
        memset(unpacked, 0, sizeof stored);
    }
}
END_TEST

START_TEST(a_section_comes_back_across_its_packings)
{
    enum { PARTS = 9, PART = SECTION_BLOCK - 1001 };
    Spool *spool = format_spool_open(".", 0, true);
    for (int i = 0; i < PARTS; i++)
        REQUIRE(format_spool_put(spool, SECTION_DATA, make_data(PACKING_NONE + i % 3), PART));
    REQUIRE(format_spool_seal(spool, SECTION_DATA));

    RankFile file = {.fd = spool->file.fd, .good = spool->file};
    unsigned packings = 0;
    BlockHeader header;
    for (BlockFile at = {.fd = file.fd}; format_block_next(&at, &header);)
        packings |= 1U << header.packing;
    ck_assert_uint_eq(packings, (1 << PACKING_COUNT) - 1);

    SectionReader reader;
    format_section_open(&reader, &file, SECTION_DATA);
    for (int i = 0; i < PARTS; i++)
        REQUIRE(format_section_get(&reader, unpacked, PART) &&
                memcmp(unpacked, make_data(PACKING_NONE + i % 3), PART) == 0);
    ck_assert(!format_section_fill(&reader, 1));
    format_section_close(&reader);
    ck_assert(format_spool_close(spool));
}
END_TEST

void bulk_tests(TCase *tests)
{
    tcase_add_loop_test(tests, data_gets_the_packing_that_suits_it, PACKING_NONE, PACKING_COUNT);
    tcase_add_loop_test(tests, any_size_comes_back_from_any_address, PACKING_NONE, PACKING_COUNT);
    tcase_add_loop_test(tests, every_changed_byte_is_found, PACKING_NONE, PACKING_COUNT);
    tcase_add_test(tests, a_block_with_good_checksums_is_still_checked);
    tcase_add_test(tests, a_section_comes_back_across_its_packings);
}
