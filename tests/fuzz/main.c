/* reader KIND FIRST-SEED COUNT
 *
 * A fault leaves its data in the folder round-SEED, and the readers' remarks go to standard error.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "libbase/path.h"
#include "libbase/table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample.h"
#include "tools/util/folder.h"

/* Of processor time, so that a busy machine makes no difference. SIGPROF ends a round that hangs.
 */
enum { ROUND_SECONDS = 5 };

static const struct {
    const char *name;
    bool (*round)(void);
} kinds[] = {{"rank", fuzz_rank},   {"record", fuzz_record}, {"files", fuzz_files},
             {"notes", fuzz_notes}, {"pack", fuzz_pack},     {"binary", fuzz_binary},
             {"trace", fuzz_trace}};

static uint64_t state, digest;
static const char *const *excepted;

const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=8:hard_rss_limit_mb=512:quarantine_size_mb=32";
}

uint64_t fuzz_below(uint64_t limit)
{
    return sample_below(&state, limit);
}

uint64_t fuzz_number(void)
{
    uint64_t power = UINT64_C(1) << fuzz_below(64);
    const uint64_t edges[] = {power, power - 1, -power, INT32_MAX, UINT32_MAX, INT64_MAX};
    return fuzz_below(2) ? fuzz_below(8) - 2 : FUZZ_PICK(edges);
}

void fuzz_garble(void *data, size_t size)
{
    static const uint8_t edges[] = {0, 1, 0x0f, 0x7f, 0x80, 0xf0, 0xff};
    uint8_t *bytes = data;
    for (uint64_t changes = 1 + fuzz_below(4); size > 0 && changes > 0; changes--) {
        size_t at = fuzz_below(size);
        uint8_t edge = FUZZ_PICK(edges);
        if (fuzz_below(2))
            bytes[at] ^= 1 << fuzz_below(8);
        else
            memset(bytes + at, edge, at + 5 < size ? 1 + fuzz_below(5) : 1);
    }
}

void fuzz_write_file(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || !base_write_all(fd, data, size) || close(fd) != 0)
        base_fatal("cannot write %s: %s", path, strerror(errno));
}

static int add_to_digest(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)walk;
    int64_t facts[] = {about->st_size, base_path_mtime(about), about->st_mode};
    if (!base_matches_any(path, excepted))
        digest += base_key_of_text(type == FTW_D ? 0 : base_key(0, facts, sizeof facts), path);
    return 0;
}

uint64_t fuzz_digest_except(const char *const *patterns)
{
    digest = 0;
    excepted = patterns;
    nftw(".", add_to_digest, 16, FTW_PHYS);
    return digest;
}

static bool run_round(bool (*round)(void), uint64_t seed)
{
    char folder[32];
    snprintf(folder, sizeof folder, "round-%" PRIu64, seed);
    if (mkdir(folder, 0700) != 0 || chdir(folder) != 0)
        base_fatal("cannot create %s: %s", folder, strerror(errno));
    state = seed;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = ROUND_SECONDS}, NULL);
    bool is_deep = round();
    if (chdir("..") != 0)
        base_fatal("cannot leave %s: %s", folder, strerror(errno));
    tool_folder_remove(folder);
    return is_deep;
}

int main(int argc, char **argv)
{
    size_t kind = 0;
    while (argc == 4 && kind < COUNT_OF(kinds) && strcmp(argv[1], kinds[kind].name) != 0)
        kind++;
    if (argc != 4 || kind == COUNT_OF(kinds))
        base_fatal("usage: %s rank|record|files|notes|pack|binary|trace FIRST-SEED COUNT", argv[0]);
    uint64_t first = strtoull(argv[2], NULL, 10);
    uint64_t count = strtoull(argv[3], NULL, 10);
    uint64_t deep = 0;
    for (uint64_t seed = first; seed < first + count; seed++)
        deep += run_round(kinds[kind].round, seed);
    printf("the reader got far in %" PRIu64 " of %" PRIu64 " rounds\n", deep, count);
    return deep < count / 20;
}
