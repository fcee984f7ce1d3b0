#include "libshim/files/overlay.h"

#include <stdio.h>
#include <string.h>

#include "libbase/now.h"
#include "libshim/files/listing.h"
#include "libshim/files/state.h"

enum { LOWER_LAYERS = LAYER_REAL | LAYER_RESTORED, MOST_DEPTH = 20 };

/* Either path may be NULL, to stay as it is. */
static long make_with(const FileCall *call, const char *path, const char *other, int flags)
{
    Syscall copy = *call->syscall;
    Word *first = shim_syscall_arg(&copy, 'P');
    if (path)
        *(first ? first : shim_syscall_arg(&copy, 'L')) = (Word)path;
    if (other)
        *shim_syscall_arg(&copy, 'Q') = (Word)other;
    Word *open_flags = shim_syscall_arg(&copy, 'o');
    if (open_flags)
        *open_flags = (Word)flags;
    return shim_syscall_make(&copy);
}

long shim_overlay_make_at(const FileCall *call, const char *path)
{
    return make_with(call, path, NULL, call->flags & ~O_CREAT);
}

static long prepare(const char *path, char *out)
{
    return control_tree_prepare(&shim_files.tree, LAYER_WRITTEN, path, out) ? 0 : -ENAMETOOLONG;
}

static long fill(long fd, const FileState *state, const char *source)
{
    long from = source ? KERNEL(openat, AT_FDCWD, source, O_RDONLY | O_CLOEXEC) : -ENOENT;
    long result = from;
    mode_t mode = state->mode & (ACCESSPERMS | TREE_PLACEHOLDER);
    if (from >= 0) {
        result = state->mode & TREE_PLACEHOLDER                ? KERNEL(ftruncate, fd, state->size)
                 : base_path_copy(from, fd, state->size, NULL) ? 0
                                                               : -errno;
    } else if (from == -ENOENT) {
        result = KERNEL(ftruncate, fd, state->size);
        mode |= TREE_PLACEHOLDER;
    }
    struct timespec time = base_timespec(state->mtime);
    KERNEL(fchmod, fd, mode);
    KERNEL(utimensat, fd, NULL, ((struct timespec[]){time, time}), 0);
    KERNEL(close, from);
    return result;
}

/* Several ranks may copy one file at once. The first copy stands, since it may be in use already.
 */
static long put_file(const char *place, const FileState *state, const char *source)
{
    char draft[PATH_MAX];
    char name[48];
    snprintf(name, sizeof name, "/" DRAFT_PREFIX "%ld", KERNEL(gettid, 0));
    base_path_join(draft, place, "", "");
    base_path_pop(draft);
    base_path_join(draft, draft, name, "");
    long fd = KERNEL(openat, AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fd;
    long result = fill(fd, state, source);
    KERNEL(close, fd);
    if (result == 0)
        result = KERNEL(linkat, AT_FDCWD, draft, AT_FDCWD, place, 0);
    KERNEL(unlinkat, AT_FDCWD, draft, 0);
    return result;
}

long shim_overlay_put(const char *path, const FileState *state, const char *source)
{
    char place[PATH_MAX];
    char target[PATH_MAX];
    long result = prepare(path, place);
    if (result)
        return result;
    if (S_ISREG(state->mode))
        result = put_file(place, state, source);
    else if (S_ISDIR(state->mode))
        result = KERNEL(mkdirat, AT_FDCWD, place, state->mode | S_IRWXU);
    else if (S_ISLNK(state->mode) && source && base_path_read_link(source, target))
        result = KERNEL(symlinkat, target, AT_FDCWD, place);
    else
        result = KERNEL(mknodat, AT_FDCWD, place, state->mode, 0);
    if (result && result != -EEXIST)
        shim_files_report(
            "%s cannot be copied into the private tree, so a change to it was refused: %s", path,
            strerror((int)-result));
    return result == -EEXIST ? 0 : result;
}

/* Gives in `out` where the file is from now on. */
static long copy_up(const Place *place, bool with_contents, char *out)
{
    if (!place->layers)
        return -ENOENT;
    FileState state = format_file_state(&place->about);
    if (!with_contents)
        state = (FileState){.mode = state.mode & ~TREE_PLACEHOLDER};
    shim_place_locate(place, out);
    long result = place->layers & LAYER_WRITTEN
                      ? 0
                      : shim_overlay_put(place->path, &state, with_contents ? out : "/dev/null");
    control_tree_locate(&shim_files.tree, LAYER_WRITTEN, place->path, out);
    return result;
}

typedef struct {
    const Place *folder;
    int depth;
    long result;
} Descent;

static bool is_dots(const struct dirent64 *entry, void *unused)
{
    (void)unused;
    return strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
}

static long copy_up_all(const Place *place, int depth, char *out);

static bool copy_up_entry(const struct dirent64 *entry,
                          void *context) /* NOLINT(misc-no-recursion) */
{
    Descent *descent = context;
    char path[PATH_MAX];
    Place place;
    if (is_dots(entry, NULL))
        return true;
    base_path_join(path, descent->folder->path, "/", entry->d_name);
    shim_place_find(&place, AT_FDCWD, path, false);
    descent->result = copy_up_all(&place, descent->depth + 1, path);
    return descent->result == 0;
}

/* A folder can be renamed only once all of it is in the written layer. */
static long copy_up_all(const Place *place, int depth, char *out) /* NOLINT(misc-no-recursion) */
{
    Descent descent = {place, depth, depth > MOST_DEPTH ? -EXDEV : copy_up(place, true, out)};
    if (descent.result == 0 && S_ISDIR(place->about.st_mode) && place->layers & LOWER_LAYERS)
        shim_listing_walk(place, copy_up_entry, &descent);
    return descent.result;
}

static void hide(const Place *place)
{
    if (place->layers & LOWER_LAYERS)
        control_tree_mark(&shim_files.tree, place->path, TREE_HIDDEN);
}

static long make_where_it_is(const FileCall *call)
{
    char path[PATH_MAX];
    shim_place_locate(&call->place, path);
    return call->place.layers ? shim_overlay_make_at(call, path) : -ENOENT;
}

static long open_file(const FileCall *call)
{
    const Place *place = &call->place;
    int flags = call->flags;
    mode_t mode = place->about.st_mode;
    char path[PATH_MAX];
    if (place->layers && flags & O_CREAT && flags & O_EXCL)
        return -EEXIST;
    if (S_ISREG(mode) && mode & TREE_PLACEHOLDER && place->layer != LAYER_REAL &&
        !(flags & O_PATH)) {
        shim_place_locate(place, path);
        if (flags & O_TRUNC && place->layer == LAYER_WRITTEN)
            KERNEL(fchmodat, AT_FDCWD, path, mode & ACCESSPERMS);
        if (!(flags & O_TRUNC) && (flags & O_ACCMODE) != O_WRONLY) {
            shim_files_report("%s is not as the run found it, and the record has no copy of it, so "
                              "a read was refused",
                              place->path);
            return -EIO;
        }
    }
    bool is_temporary = (flags & O_TMPFILE) == O_TMPFILE;
    if (!shim_file_call_writes(call) || (place->layers && !S_ISREG(mode) && !is_temporary))
        return make_where_it_is(call);
    long result = place->layers || !(flags & O_CREAT) ? copy_up(place, !(flags & O_TRUNC), path)
                                                      : prepare(place->path, path);
    return result ? result : make_with(call, path, NULL, flags);
}

static long create(const FileCall *call)
{
    char path[PATH_MAX];
    long result = call->place.layers ? -EEXIST : prepare(call->place.path, path);
    return result ? result : make_with(call, path, NULL, 0);
}

/* Why what is at `place` cannot make way for, or be removed as, a folder or something else; or 0.
 */
static long obstacle(const Place *place, bool as_folder)
{
    if (as_folder != S_ISDIR(place->about.st_mode))
        return as_folder ? -ENOTDIR : -EISDIR;
    return as_folder && !shim_listing_walk(place, is_dots, NULL) ? -ENOTEMPTY : 0;
}

static bool holds_home(const Place *place)
{
    if (!base_path_below(shim_files.tree.home, place->path))
        return false;
    shim_files_report("the replay runs in %s, so moving or removing that folder was refused",
                      place->path);
    return true;
}

static long remove_place(const FileCall *call)
{
    const Place *place = &call->place;
    const Word *flags = shim_syscall_arg(call->syscall, 'f');
    bool as_folder = flags ? *flags & AT_REMOVEDIR
                           : strcmp(shim_syscall_rows[call->syscall->number].name, "rmdir") == 0;
    long result = place->layers ? obstacle(place, as_folder) : -ENOENT;
    if (result || holds_home(place))
        return result ? result : -EBUSY;
    hide(place);
    char path[PATH_MAX];
    control_tree_locate(&shim_files.tree, LAYER_WRITTEN, place->path, path);
    return place->layers & LAYER_WRITTEN ? make_with(call, path, NULL, 0) : 0;
}

static long prepare_target(const FileCall *call, unsigned how, char *out)
{
    const Place *to = &call->other;
    if (how & RENAME_EXCHANGE)
        return copy_up_all(to, 0, out);
    if (to->layers && (how & RENAME_NOREPLACE || call->action == ACTION_LINK))
        return -EEXIST;
    long result = to->layers ? obstacle(to, S_ISDIR(call->place.about.st_mode)) : 0;
    return result ? result : prepare(to->path, out);
}

/* One of the two paths may be the machine's, as when a file without a name is given one. */
static long rename_or_link(const FileCall *call)
{
    const Place *from = &call->place;
    const Place *to = &call->other;
    const Word *flags = shim_syscall_arg(call->syscall, 'r');
    bool is_rename = call->action == ACTION_RENAME;
    bool has_from = from->owner != OWNER_MACHINE;
    bool has_to = to->owner != OWNER_MACHINE;
    if (is_rename && from->layers && strcmp(from->path, to->path) == 0)
        return 0;
    if (is_rename && has_from && holds_home(from))
        return -EBUSY;
    char from_path[PATH_MAX];
    char to_path[PATH_MAX];
    long result = has_from && !from->layers ? -ENOENT : 0;
    if (!result && has_to)
        result = prepare_target(call, flags ? (unsigned)*flags : 0, to_path);
    if (!result && has_from)
        result = copy_up_all(from, 0, from_path);
    if (!result)
        result = make_with(call, has_from ? from_path : NULL, has_to ? to_path : NULL, 0);
    if (!result && is_rename && has_to)
        hide(to);
    if (!result && is_rename && has_from)
        hide(from);
    return result;
}

/* A descriptor that is only open for reading can still change a mode or a time. */
static long change(const FileCall *call)
{
    char path[PATH_MAX];
    long result = copy_up(&call->place, true, path);
    Syscall copy = *call->syscall;
    const Word *text = shim_syscall_arg(&copy, 'P');
    if (result || shim_syscall_arg(&copy, 'L') || (text && *text))
        return result ? result : make_with(call, path, NULL, 0);
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    copy.args[0] = (Word)fd;
    result = fd < 0 ? fd : shim_syscall_make(&copy);
    KERNEL(close, fd);
    return result;
}

long shim_overlay_make(const FileCall *call)
{
    const Place *place = &call->place;
    Syscall *syscall = call->syscall;
    bool is_plain = !shim_file_call_writes(call) && !place->is_diverted;
    if (is_plain && (call->action != ACTION_LIST ||
                     (place->owner == OWNER_SOFTWARE && place->layers == LAYER_REAL)))
        return make_with(call, NULL, NULL, call->flags);
    if (place->error || (call->has_other && call->other.error))
        return -(place->error ? place->error : call->other.error);
    switch (call->action) {
    case ACTION_OPEN:
        return open_file(call);
    case ACTION_LIST:
        return shim_listing_read(place, (int)syscall->args[0], shim_pointer(syscall->args[1]),
                                 (unsigned)syscall->args[2]);
    case ACTION_CREATE:
        return create(call);
    case ACTION_REMOVE:
        return remove_place(call);
    case ACTION_RENAME:
    case ACTION_LINK:
        return rename_or_link(call);
    case ACTION_TRUNCATE:
    case ACTION_SET:
        return change(call);
    default:
        return make_where_it_is(call);
    }
}
