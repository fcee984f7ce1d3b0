#include "librecord/os/copies.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "librecord/os/journal.h"

/* A small copy still takes a block of the disk. */
enum { LEAST_CHARGE = 4096, SPARE_SHARE = 4 };

static int64_t copies_budget;

void record_copies_start(int64_t budget)
{
    copies_budget = budget;
}

static void locate(const char *path, const FileState *state, const char *suffix, char *out)
{
    char name[64];
    snprintf(name, sizeof name, COPY_NAME_FORMAT "%s", format_file_version(path, state), suffix);
    record_journal_locate(name, out);
}

static bool exists(const char *path)
{
    return KERNEL(faccessat, AT_FDCWD, path, F_OK) == 0;
}

static bool is_unchanged(const struct stat *about, const FileState *state)
{
    return about->st_size == state->size && base_path_mtime(about) == state->mtime;
}

/* `excess` is what must yet be freed. A copy that was wanted leaves its claim behind. */
static bool drop_if_spare(const JournalEntry *entry, void *excess)
{
    const FileState *state = &entry->head.state;
    char path[PATH_MAX];
    char claim[PATH_MAX];
    struct stat about;
    if (entry->head.use != FILE_KEPT ||
        !(record_journal_find(FILE_HANDED, entry->path, state, false) ||
          (!record_journal_find(FILE_WRITTEN, entry->path, state, false) &&
           base_path_stat(entry->path, &about) && is_unchanged(&about, state))))
        return true;
    locate(entry->path, state, "", path);
    locate(entry->path, state, ".part", claim);
    if (KERNEL(unlinkat, AT_FDCWD, path, 0) == 0) {
        KERNEL(mknodat, AT_FDCWD, claim, S_IFREG | 0600, 0);
        record_journal_note(
            &(JournalEntry){{.use = FILE_DROPPED, .state = *state}, .path = entry->path});
        *(int64_t *)excess -= MAX(state->size, LEAST_CHARGE);
    }
    return *(int64_t *)excess > 0;
}

/* Where the file system has no locks, the count may fall a little short. */
static bool charge(int64_t size, CopyNeed need)
{
    int64_t limit = need == COPY_SPARE ? copies_budget / SPARE_SHARE : copies_budget;
    if (size > limit)
        return false;
    char path[PATH_MAX];
    record_journal_locate("used", path);
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    KERNEL(fcntl, fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    int64_t used = 0;
    KERNEL(pread64, fd, &used, sizeof used, 0);
    int64_t excess = used + size - limit;
    if (excess > 0 && need == COPY_URGENT) {
        record_journal_catch_up();
        record_journal_scan(drop_if_spare, &excess);
    }
    used = limit + excess - (excess > 0 ? size : 0);
    KERNEL(pwrite64, fd, &used, sizeof used, 0);
    /* Closing would not unlock it if another thread had forked meanwhile. */
    KERNEL(fcntl, fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    KERNEL(close, fd);
    return excess <= 0;
}

static bool copy(const Place *place, long from, long to, const char *draft, const char *path)
{
    JournalEntry kept = {{.use = FILE_KEPT, .state = format_file_state(&place->about)},
                         .path = place->path};
    FileState *state = &kept.head.state;
    struct stat after;
    if (!base_path_copy(from, to, state->size, &state->sum) || KERNEL(fstat, from, &after) != 0 ||
        !is_unchanged(&after, state) || KERNEL(renameat, AT_FDCWD, draft, AT_FDCWD, path) != 0) {
        KERNEL(ftruncate, to, 0);
        return false;
    }
    record_journal_note(&kept);
    return true;
}

/* Creating the draft claims the work. Whoever is about to change the file cannot wait for another
 * process, which may be dead, so it makes a draft of its own. */
bool record_copies_keep(const Place *place, long fd, CopyNeed need)
{
    FileState state = format_file_state(&place->about);
    char path[PATH_MAX];
    char draft[PATH_MAX];
    char suffix[32] = ".part";
    if (need == COPY_URGENT)
        snprintf(suffix, sizeof suffix, ".part-%ld", KERNEL(gettid, 0));
    locate(place->path, &state, "", path);
    locate(place->path, &state, suffix, draft);
    long to = exists(path)
                  ? -EEXIST
                  : KERNEL(openat, AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return to == -EEXIST;
    bool is_kept = exists(path);
    bool is_copied = !is_kept && record_journal_may_grow_to(state.size) &&
                     charge(MAX(state.size, LEAST_CHARGE), need) &&
                     copy(place, fd, to, draft, path);
    KERNEL(close, to);
    if (!is_copied && (is_kept || need != COPY_WANTED))
        KERNEL(unlinkat, AT_FDCWD, draft, 0);
    return is_kept || is_copied;
}

bool record_copies_were_wanted(const Place *place)
{
    FileState state = format_file_state(&place->about);
    char path[PATH_MAX];
    locate(place->path, &state, ".part", path);
    return exists(path);
}
