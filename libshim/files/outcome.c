#include "libshim/files/outcome.h"

#include <sys/param.h>

#include "libshim/core/help.h"
#include "libshim/files/overlay.h"
#include "libshim/files/state.h"
#include "libshim/os/answer.h"

/* In milliseconds. Only a file that is known to be the job's is sure to come. */
enum { SHORT_PATIENCE = 2000, LONG_PATIENCE = 60000 };

/* A descriptor's number depends on what MPI has open. */
void shim_outcome_keep(const FileCall *call, uint64_t key)
{
    FileOutcome outcome = {MIN(call->syscall->result, 0), call->found};
    shim_answer_keep(key, &outcome, sizeof outcome);
}

static void find_again(Place *place)
{
    char path[PATH_MAX];
    base_path_join(path, place->path, "", "");
    if (*path)
        shim_place_find(place, AT_FDCWD, path, false);
    place->is_diverted = true;
}

static bool wait_a_moment(FileCall *call, int *waited, int patience)
{
    if (shim_files.is_alone ||
        (++*waited > patience && !(patience == LONG_PATIENCE && shim_files.is_debugged)))
        return false;
    shim_help_others();
    KERNEL(nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
    find_again(&call->place);
    if (call->has_other)
        find_again(&call->other);
    return true;
}

static bool has_recorded_contents(const Place *place, const FileState *recorded)
{
    if (!S_ISREG(place->about.st_mode) || place->about.st_size != recorded->size)
        return false;
    char path[PATH_MAX];
    shim_place_locate(place, path);
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    bool is_alike = fd >= 0 && format_journal_fingerprint(fd, recorded->size) == recorded->sum;
    KERNEL(close, fd);
    return is_alike;
}

/* A file in the written layer is better than its copy, since it shows later changes. A rebuilt
 * program may mean its ranks to hand each other something new. */
static bool prefers_copy(const Place *place, const FileFinding *found)
{
    if (place->layer != LAYER_WRITTEN)
        return true;
    if (found->origin == ORIGIN_JOB)
        return !shim_files.is_rebuilt && !has_recorded_contents(place, &found->state);
    return place->about.st_size != found->state.size ||
           base_path_mtime(&place->about) != found->state.mtime;
}

/* The rank that made a folder in the run may come to it later now. */
static void supply_folder(Place *place)
{
    char path[PATH_MAX];
    if (place->error == ENOENT && *place->path && place->owner != OWNER_MACHINE) {
        control_tree_prepare(&shim_files.tree, LAYER_WRITTEN, place->path, path);
        find_again(place);
    }
}

static void supply(FileCall *call, const FileFinding *found, const char *copy)
{
    Place *place = &call->place;
    bool is_link = S_ISLNK(found->state.mode);
    if (place->layers || place->error || !found->state.mode || is_link)
        return;
    shim_overlay_put(place->path, &found->state, copy);
    find_again(place);
}

static long make_it_succeed(FileCall *call, const FileFinding *found)
{
    Place *place = &call->place;
    char copy[PATH_MAX];
    control_tree_locate_copy(&shim_files.tree, found->copy, copy);
    bool only_reads = call->action == ACTION_OPEN && !shim_file_call_writes(call);
    if (only_reads && found->copy && prefers_copy(place, found)) {
        long fd = shim_overlay_make_at(call, copy);
        if (fd != -ENOENT)
            return fd;
    }
    supply_folder(place);
    if (call->has_other)
        supply_folder(&call->other);
    /* Ranks that share a scratch file's name may have removed it in another order. */
    int waited = 0;
    int patience = call->action == ACTION_REMOVE ? SHORT_PATIENCE : LONG_PATIENCE;
    while (found->origin == ORIGIN_JOB && !place->layers && !(call->flags & O_CREAT) &&
           wait_a_moment(call, &waited, patience))
        continue;
    waited = 0;
    while (found->origin == ORIGIN_JOB && only_reads && S_ISREG(place->about.st_mode) &&
           place->about.st_size < found->state.size && !shim_files.is_rebuilt &&
           wait_a_moment(call, &waited, SHORT_PATIENCE))
        continue;
    if (found->origin == ORIGIN_OUTSIDE || !(call->flags & O_CREAT))
        supply(call, found, copy);

    /* A lock file, or what a folder holds, may have yet to be removed. */
    long result;
    waited = 0;
    while (
        ((result = shim_overlay_make(call)) == -ENOTEMPTY ||
         (result == -EEXIST && !S_ISDIR(place->about.st_mode) && call->action != ACTION_CREATE)) &&
        wait_a_moment(call, &waited, SHORT_PATIENCE))
        continue;
    if (result == -EEXIST && call->action == ACTION_OPEN) {
        call->flags &= ~O_EXCL;
        find_again(place);
        result = shim_overlay_make(call);
    }
    return result;
}

bool shim_outcome_recall(FileCall *call, uint64_t key)
{
    Answer answer;
    if (!shim_answer_recall(key, &answer) || answer.size != sizeof(FileOutcome))
        return false;
    const FileOutcome *recorded = answer.data;
    long result = recorded->result < 0 ? recorded->result : make_it_succeed(call, &recorded->found);
    bool has_failed = result < 0 && recorded->result == 0;
    if (has_failed && call->action != ACTION_OPEN && (result == -EEXIST || result == -ENOENT))
        result = 0;
    else if (has_failed && result != -EIO && result != -EINTR)
        shim_files_report("%s of %s succeeded in the run, and fails in the replay: %s",
                          shim_syscall_rows[call->syscall->number].name, call->place.path,
                          strerror((int)-result));
    call->syscall->result = result;
    return true;
}
