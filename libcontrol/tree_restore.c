#include "libcontrol/tree_restore.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/now.h"
#include "libbase/support.h"
#include "libbase/table.h"
#include "libformat/extract_files.h"
#include "libformat/origins.h"
#include "libformat/record.h"

typedef struct {
    const Tree *tree;
    Inventory inventory;
    Origins origins;
    char *recorded_home;
    const char *edited; /* the first kept input that somebody has changed since */
    size_t edited_count;
    bool has_failed;
} Restorer;

/* What lies under a folder that came later did not come first, and nothing lies under a link. */
static bool was_reachable(const Restorer *restorer, const char *path)
{
    char folder[PATH_MAX];
    base_path_join(folder, path, "", "");
    for (base_path_pop(folder); folder[0] && folder[1]; base_path_pop(folder)) {
        const Origin *origin = format_origins_find(&restorer->origins, folder);
        if (origin && !origin->is_guess && !S_ISDIR(origin->initial->head.state.mode))
            return false;
    }
    return true;
}

static void fail(Restorer *restorer, const char *path)
{
    if (!restorer->has_failed)
        base_remark("cannot restore %s in %s: %s; TMPDIR says where the private tree goes", path,
                    restorer->tree->root, strerror(errno));
    restorer->has_failed = true;
}

/* Makes a place in a layer, unless the way there leads through a link that has been restored. */
static bool make_place(const Restorer *restorer, Layer layer, const char *path, char *place)
{
    if (!control_tree_locate(restorer->tree, layer, path, place))
        return false;
    char *slash = strchr(place + strlen(restorer->tree->root) + 1, '/');
    for (struct stat about; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(place, 0777) != 0 && errno == EEXIST &&
            (lstat(place, &about) != 0 || !S_ISDIR(about.st_mode)))
            return false;
    }
    return true;
}

/* An input that the job opens for writing starts in the written layer, and may never be written.
 * ROOT/inputs has an Input and a path for each. */
typedef struct {
    FileState state;
    ino_t inode;
    size_t path_size;
} Input;

static void note_input(const Tree *tree, const char *path, int fd)
{
    char *name = base_format("%s/inputs", tree->root);
    FILE *list = fopen(name, "ae");
    struct stat about;
    if (list && fstat(fd, &about) == 0) {
        Input input = {format_file_state(&about), about.st_ino, strlen(path) + 1};
        fwrite(&input, sizeof input, 1, list);
        fwrite(path, input.path_size, 1, list);
    }
    if (list)
        fclose(list);
    free(name);
}

void control_tree_drop_unwritten(const Tree *tree)
{
    char *name = base_format("%s/inputs", tree->root);
    FILE *list = fopen(name, "re");
    char path[PATH_MAX];
    char place[PATH_MAX];
    struct stat now;
    for (Input input; list && fread(&input, sizeof input, 1, list) == 1 &&
                      input.path_size <= sizeof path && fread(path, input.path_size, 1, list) == 1;)
        if (control_tree_locate(tree, LAYER_WRITTEN, path, place) && base_path_stat(place, &now) &&
            now.st_ino == input.inode && now.st_size == input.state.size &&
            base_path_mtime(&now) == input.state.mtime && now.st_mode == input.state.mode)
            unlink(place);
    if (list)
        fclose(list);
    free(name);
}

/* A `source` of NULL makes a placeholder. */
static void put_file(Restorer *restorer, Layer layer, const char *path, const FileState *state,
                     const char *source)
{
    char place[PATH_MAX];
    if (!make_place(restorer, layer, path, place))
        return;
    int to = open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0 && errno == EEXIST)
        return;
    int from = source ? open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct timespec time = base_timespec(state->mtime);
    mode_t mode = (state->mode & ACCESSPERMS) | S_IRUSR | (source ? 0 : TREE_PLACEHOLDER);
    bool is_put = to >= 0 &&
                  (source ? from >= 0 && base_path_copy(from, to, state->size, NULL)
                          : ftruncate(to, state->size) == 0 || errno == EFBIG) &&
                  fchmod(to, mode) == 0;
    if (is_put)
        futimens(to, (struct timespec[]){time, time});
    else
        fail(restorer, path);
    if (is_put && layer == LAYER_WRITTEN)
        note_input(restorer->tree, path, to);
    if (to >= 0)
        close(to);
    if (from >= 0)
        close(from);
}

static void put_folder(Restorer *restorer, const char *path)
{
    char place[PATH_MAX];
    if (make_place(restorer, LAYER_RESTORED, path, place) && mkdir(place, 0777) != 0 &&
        errno != EEXIST)
        fail(restorer, path);
}

static bool begins_as_it_did(const char *path, const FileState *read)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    bool is_alike = fd >= 0 && fstat(fd, &about) == 0 && S_ISREG(about.st_mode) &&
                    about.st_size >= read->size &&
                    format_journal_fingerprint(fd, read->size) == read->sum;
    if (fd >= 0)
        close(fd);
    return is_alike;
}

static void report_lost(const Restorer *restorer, const char *path, bool is_there)
{
    char *line = base_format("%s %s since the run read it, and the record has no copy of it\n"
                             "  Put it back, or record again with a larger --file-budget.",
                             path, is_there ? "has changed" : "has gone");
    control_tree_report(restorer->tree, line);
    free(line);
}

/* `path` is where it is to appear, and `now` what is really there. */
static void restore_file(Restorer *restorer, const Origin *origin, const char *path,
                         const struct stat *now)
{
    const PathHistory *history = origin->history;
    const FileState *state = &origin->initial->head.state;
    const JournalEntry *read = format_path_find(history, FILE_READ, state);
    const JournalEntry *kept = format_path_kept(history, state);
    bool is_alike = S_ISREG(now->st_mode) && (!read || begins_as_it_did(path, &read->head.state));
    bool is_same = is_alike && now->st_size == state->size && base_path_mtime(now) == state->mtime;
    bool was_changed = format_path_was_changed(history);

    /* A descriptor that only reads must see what another then writes. */
    bool is_updated = format_path_has(history, FILE_UPDATED) &&
                      (path != origin->path || !base_path_below(path, restorer->recorded_home) ||
                       strcmp(restorer->recorded_home, restorer->tree->home) == 0);
    Layer layer = is_updated && read ? LAYER_WRITTEN : LAYER_RESTORED;
    if (is_same && layer == LAYER_RESTORED)
        return;
    if (kept) {
        char *copy = format_inventory_copy_path(&restorer->inventory, kept);
        put_file(restorer, layer, path, state, access(copy, R_OK) == 0 ? copy : NULL);
        free(copy);
        if (read && !was_changed && now->st_mode && path == origin->path &&
            (!is_alike || now->st_size != state->size) && restorer->edited_count++ == 0)
            restorer->edited = origin->path;
    } else if (read && is_alike && (is_same || (was_changed && now->st_size > state->size))) {
        put_file(restorer, layer, path, state, path);
    } else if (read && is_alike && !was_changed && now->st_size == state->size) {
        base_remark("%s may have changed since the run read it: it has another time, and the "
                    "record has no copy of it",
                    path);
    } else if (read && path == origin->path) {
        report_lost(restorer, path, now->st_mode);
    }
    bool is_program = format_path_has(history, FILE_SOFTWARE);
    if (!kept && !is_program && (!now->st_mode || (was_changed && !read)))
        put_file(restorer, LAYER_RESTORED, path, state, NULL);
}

static void restore_link(Restorer *restorer, const JournalEntry *initial, const char *path)
{
    char place[PATH_MAX];
    if (initial->extra_size == 0 ||
        (base_path_read_link(path, place) && strcmp(place, initial->extra) == 0))
        return;
    if (make_place(restorer, LAYER_RESTORED, path, place) && symlink(initial->extra, place) != 0 &&
        errno != EEXIST)
        fail(restorer, path);
}

static void restore_path(Restorer *restorer, const Origin *origin, const char *path)
{
    const JournalEntry *initial = origin->initial;
    /* Software that is not in the record is whatever this machine has. */
    if (initial->head.use == FILE_SOFTWARE && !format_path_has(origin->history, FILE_KEPT))
        return;
    char place[PATH_MAX];
    struct stat now;
    base_path_stat(path, &now);
    mode_t mode = initial->head.state.mode;
    if (S_ISREG(mode))
        restore_file(restorer, origin, path, &now);
    else if (S_ISLNK(mode))
        restore_link(restorer, initial, path);
    else if (S_ISDIR(mode) && !S_ISDIR(now.st_mode))
        put_folder(restorer, path);
    else if (!mode && make_place(restorer, LAYER_RESTORED, path, place) && now.st_mode)
        control_tree_mark(restorer->tree, path, TREE_HIDDEN);
}

static void join_name(char *out, const char *folder, const char *name)
{
    base_path_join(out, folder[1] ? folder : "", "/", name);
}

/* Adds the names that are missing now, and collects them all. */
static void restore_names(Restorer *restorer, const JournalEntry *listing, const char *folder,
                          Map *names)
{
    char path[PATH_MAX];
    const char *end = listing->extra + listing->extra_size;
    for (const char *at = listing->extra; end - at > 2; at += strlen(at + 1) + 2) {
        const char *name = at + 1;
        base_map_put(names, base_key_of_text(0, name), 0)->number = 1;
        join_name(path, listing->path, name);
        if (strchr(name, '/') || format_origins_find(&restorer->origins, path))
            continue;
        join_name(path, folder, name);
        if (base_path_stat(path, &(struct stat){0}))
            continue;
        if (*at == DT_DIR)
            put_folder(restorer, path);
        else
            put_file(restorer, LAYER_RESTORED, path, &(FileState){.mode = 0644}, NULL);
    }
}

/* A rank gets its recorded listings, but a script that says *.dat gets this. */
static void restore_listing(Restorer *restorer, const PathHistory *history, const char *folder)
{
    Map names = {0};
    for (size_t i = 0; i < history->count; i++)
        if (history->entries[i].head.use == FILE_LISTED)
            restore_names(restorer, &history->entries[i], folder, &names);
    char path[PATH_MAX];
    DIR *now = opendir(folder);
    for (const struct dirent *entry; now && (entry = readdir(now));) {
        join_name(path, history->path, entry->d_name);
        if (base_map_get(&names, base_key_of_text(0, entry->d_name), 0) ||
            format_origins_find(&restorer->origins, path) || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0)
            continue;
        join_name(path, folder, entry->d_name);
        if (make_place(restorer, LAYER_RESTORED, path, (char[PATH_MAX]){0}))
            control_tree_mark(restorer->tree, path, TREE_UNLISTED);
    }
    if (now)
        closedir(now);
    base_map_clear(&names);
}

static void restore_at(Restorer *restorer, const Origin *origin, const char *path)
{
    if (origin->initial)
        restore_path(restorer, origin, path);
    if (format_path_has(origin->history, FILE_LISTED) && !origin->is_guess &&
        strcmp(origin->path, origin->history->path) == 0 &&
        (!origin->initial || S_ISDIR(origin->initial->head.state.mode)))
        restore_listing(restorer, origin->history, path);
}

/* A replay in another folder may name a file relatively or in full, so it is put in both places. */
static void restore_origin(Restorer *restorer, const Origin *origin)
{
    if (!was_reachable(restorer, origin->path))
        return;
    restore_at(restorer, origin, origin->path);
    const char *home = restorer->tree->home;
    const char *rest = base_path_below(origin->path, restorer->recorded_home);
    char moved[PATH_MAX];
    if (rest && strcmp(home, restorer->recorded_home) != 0 &&
        base_path_join(moved, home[1] || !*rest ? home : "", rest, ""))
        restore_at(restorer, origin, moved);
}

static void restore_all(Restorer *restorer)
{
    const Inventory *inventory = &restorer->inventory;
    format_origins_trace(&restorer->origins, inventory);
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++)
        if (!format_path_initial(it))
            restore_origin(restorer, &(Origin){.path = (char *)it->path, .history = it});
    for (size_t i = 0; i < restorer->origins.count; i++)
        restore_origin(restorer, &restorer->origins.items[i]);
}

static char *find_recorded_home(const char *record)
{
    Meta meta = {0};
    char *paths[] = {base_format(JOB_FILE_FORMAT, record), base_format(RANK_FILE_FORMAT, record, 0),
                     base_format("%s", record)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!meta.size)
            format_meta_read_first(paths[i], &meta);
        free(paths[i]);
    }
    char *home = base_format("%s", format_meta_get(&meta, "cwd", ""));
    format_meta_free(&meta);
    return home;
}

/* ROOT/kept becomes the record's folder of files, or what the extract has of it. */
static void read_inventory(Restorer *restorer, const char *record)
{
    char *kept = base_format("%s/kept", restorer->tree->root);
    char *folder = base_format(FILES_FOLDER_FORMAT, record);
    RankFile extract;
    bool is_extract = format_extract_open(&extract, record);
    if (is_extract ? !format_extract_unpack_files(&extract, kept) : symlink(folder, kept) != 0)
        fail(restorer, record);
    format_inventory_read(&restorer->inventory, is_extract ? kept : folder);
    format_inventory_check_copies(&restorer->inventory);
    format_rank_close(&extract);
    free(folder);
    free(kept);
}

bool control_tree_restore(const Tree *tree, const char *record, bool is_quiet)
{
    Restorer restorer = {.tree = tree, .recorded_home = find_recorded_home(record)};
    read_inventory(&restorer, record);
    if (restorer.inventory.problem)
        control_tree_report(tree, restorer.inventory.problem);
    restore_all(&restorer);
    if (restorer.edited && !is_quiet)
        base_remark("%s%s changed since the run; the replay reads what the run read",
                    restorer.edited, restorer.edited_count > 1 ? " and other inputs have" : " has");
    format_inventory_free(&restorer.inventory);
    format_origins_free(&restorer.origins);
    free(restorer.recorded_home);
    return !restorer.has_failed;
}
