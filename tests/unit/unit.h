/* What the unit tests share. Each test runs in a process and an empty folder of its own. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>

#include "libformat/reader.h"
#include "tests/unit/sample.h"

/* Like ck_assert, but free when it holds, for loops that check millions of things. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

/* Appends the first `count` samples of a seed. */
void unit_write_samples(Stream *stream, uint64_t seed, uint64_t count);

/* Insists that the stream holds samples of this seed and nothing else, and counts them. */
uint64_t unit_read_samples(const RankFile *file, BlockType stream, uint64_t seed);

void bulk_tests(TCase *tests);
void crash_tests(TCase *tests);
void damage_tests(TCase *tests);
void history_tests(TCase *tests);
void parts_tests(TCase *tests);
void reading_tests(TCase *tests);
void sealed_tests(TCase *tests);
void stream_tests(TCase *tests);

#endif
