/* Runs the suite that is named, or all of them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/run.h"
#include "tests/unit/unit.h"

static const struct {
    const char *name;
    void (*add)(TCase *);
} suites[] = {
    {"bulk", bulk_tests},       {"crash", crash_tests},   {"damage", damage_tests},
    {"history", history_tests}, {"parts", parts_tests},   {"reading", reading_tests},
    {"sealed", sealed_tests},   {"stream", stream_tests},
};

static void enter_empty_folder(void)
{
    char name[] = "unit-XXXXXX";
    ck_assert(mkdtemp(name) && chdir(name) == 0);
}

int main(int argc, char **argv)
{
    Suite *suite = suite_create("liblog");
    for (size_t i = 0; i < COUNT_OF(suites); i++) {
        if (argc > 1 && strcmp(argv[1], suites[i].name) != 0)
            continue;
        TCase *tests = tcase_create(suites[i].name);
        tcase_set_timeout(tests, 0);
        tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
        suites[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    return unit_run(suite);
}
