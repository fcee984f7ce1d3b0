#include "librecord/os/copies.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "libformat/block.h"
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

typedef struct {
    int64_t excess; /* what must yet be freed */
    int64_t least;  /* smaller copies stay */
    bool is_trial;  /* nothing is really dropped */
} Clearing;

static bool is_spare(const JournalEntry *kept)
{
    const FileState *state = &kept->head.state;
    struct stat about;
    return record_journal_find(FILE_HANDED, kept->path, state, false) ||
           (!record_journal_find(FILE_WRITTEN, kept->path, state, false) &&
            base_path_stat(kept->path, &about) && is_unchanged(&about, state));
}

/* A copy that was wanted leaves its claim behind. */
static bool drop_if_spare(const JournalEntry *entry, void *context)
{
    Clearing *clearing = context;
    const FileState *state = &entry->head.state;
    if (entry->head.use != FILE_KEPT || state->size < clearing->least || !is_spare(entry))
        return true;
    char path[PATH_MAX];
    char claim[PATH_MAX];
    locate(entry->path, state, "", path);
    locate(entry->path, state, ".part", claim);
    if (clearing->is_trial ? !exists(path) : KERNEL(unlinkat, AT_FDCWD, path, 0) != 0)
        return true;
    if (!clearing->is_trial) {
        KERNEL(mknodat, AT_FDCWD, claim, S_IFREG | 0600, 0);
        record_journal_note(
            &(JournalEntry){{.use = FILE_DROPPED, .state = *state}, .path = entry->path});
    }
    clearing->excess -= MAX(state->size, LEAST_CHARGE);
    return clearing->excess > 0;
}

/* Drops large copies before small ones, and none unless that is enough. Returns what is left of the
 * excess. */
static int64_t make_room(int64_t excess)
{
    Clearing clearing = {excess, 0, true};
    record_journal_catch_up();
    record_journal_scan(drop_if_spare, &clearing);
    if (clearing.excess > 0)
        return excess;
    for (clearing = (Clearing){excess, excess, false}; clearing.excess > 0; clearing.least /= 8) {
        record_journal_scan(drop_if_spare, &clearing);
        if (clearing.least == 0)
            break;
    }
    return clearing.excess;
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
    if (excess > 0 && need == COPY_URGENT)
        excess = make_room(excess);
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
    struct stat after = {0};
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
    bool is_copied = !is_kept && format_file_may_grow_to(state.size) &&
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
