#include "libshim/files/place.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libbase/kernel.h"
#include "libshim/files/state.h"

enum { MOST_LINKS = 40, ALL_LAYERS = LAYER_REAL | LAYER_RESTORED | LAYER_WRITTEN };

typedef struct {
    Place *place;
    char todo[PATH_MAX]; /* an absolute path */
    bool follows_last_link;
    int links;
} Walk;

/* A real folder is seldom replaced by a link, and its attributes matter only at the end of a path.
 */
static bool stat_real(const char *path, bool is_last, struct stat *about)
{
    uint64_t key = is_last ? 0 : base_key_of_text(0, path);
    if (!is_last && base_table_find(&shim_files.real_folders, key)) {
        about->st_mode = S_IFDIR;
        return true;
    }
    bool is_there = base_path_stat(path, about);
    if (!is_last && S_ISDIR(about->st_mode))
        base_table_put(&shim_files.real_folders, key, NULL);
    return is_there;
}

static bool stat_in(Layer layer, const Place *place, bool is_last, struct stat *about)
{
    if (layer != LAYER_REAL) {
        char path[PATH_MAX];
        return control_tree_locate(&shim_files.tree, layer, place->path, path) &&
               base_path_stat(path, about);
    }
    bool is_there = stat_real(place->path, is_last, about);
    /* On this machine, a folder that has been restored may be a link to one. */
    if (is_there && S_ISLNK(about->st_mode) && S_ISDIR(place->about.st_mode))
        return KERNEL(newfstatat, AT_FDCWD, place->path, about, 0) == 0;
    return is_there;
}

/* Looks for place->path in the layers that have its folder. Returns those that it is a folder in.
 */
static unsigned look_up(Place *place, unsigned candidates, bool is_last)
{
    const Tree *tree = &shim_files.tree;
    const char *in_home = base_path_below(place->path, tree->home);
    if (in_home && !*in_home)
        candidates |= LAYER_WRITTEN;
    if (in_home && strcmp(in_home, "/" TREE_OUTSIDE) == 0)
        candidates &= ~LAYER_WRITTEN;
    if (candidates & LAYER_RESTORED && control_tree_has_mark(tree, place->path, TREE_HIDDEN)) {
        candidates &= LAYER_WRITTEN;
        place->is_diverted = true;
    }
    unsigned folders = 0;
    place->layers = place->layer = LAYER_NONE;
    place->about = (struct stat){0};
    for (Layer layer = LAYER_WRITTEN; layer; layer >>= 1) {
        struct stat about = {0};
        if (!(candidates & layer) || !stat_in(layer, place, is_last, &about))
            continue;
        bool merges = S_ISDIR(about.st_mode) && folders == place->layers;
        if (merges || !place->layers) {
            place->layer = layer;
            place->about = about;
        }
        folders |= merges ? layer : 0;
        place->layers |= layer;
    }
    place->is_diverted |= place->layer > LAYER_REAL;
    return folders;
}

void shim_place_locate(const Place *place, char *out)
{
    control_tree_locate(&shim_files.tree, place->layer, place->path, out);
}

static void translate(Place *place, char *path, bool is_resolved)
{
    if (shim_files_are_private() && control_tree_translate(&shim_files.tree, path, is_resolved))
        place->is_diverted = true;
}

static bool fail(Place *place, int error)
{
    place->error = place->error ? place->error : error;
    if (error != ENOENT && error != ENOTDIR)
        *place->path = '\0';
    place->layers = place->layer = LAYER_NONE;
    place->about = (struct stat){0};
    return false;
}

/* Starts again from place->path and `rest`. */
static bool restart(Walk *walk, const char *rest)
{
    char todo[PATH_MAX];
    if (!base_path_join(todo, walk->place->path, *rest ? "/" : "", rest))
        return fail(walk->place, ENAMETOOLONG);
    return base_path_join(walk->todo, todo, "", "");
}

/* Such a link in /proc leads to the open file itself, not to a path. And whoever holds a descriptor
 * for writing has no need of a path to do harm. */
static bool is_open_file(const Place *place, const char *target)
{
    const char *deleted = strrchr(target, ' ');
    return (*target != '/' && strchr(target, ':')) ||
           (deleted && strcmp(deleted, " (deleted)") == 0) ||
           (strstr(place->path, "/fd/") && place->about.st_mode & S_IWUSR);
}

/* True to start again. */
static bool follow_link(Walk *walk, const char *rest)
{
    Place *place = walk->place;
    char link[PATH_MAX];
    char target[PATH_MAX];
    shim_place_locate(place, link);
    if (++walk->links > MOST_LINKS || !base_path_read_link(link, target))
        return fail(place, ELOOP);
    bool is_kernels = base_path_below(place->path, "/proc");
    if (is_kernels && is_open_file(place, target))
        return *rest ? fail(place, ENOENT) : false;
    if (shim_files.keeps)
        shim_side_file_passed(place);
    base_path_pop(place->path);
    if (*target == '/')
        translate(place, target, is_kernels);
    if (!base_path_join(place->path, *target == '/' ? "" : place->path, *target == '/' ? "" : "/",
                        target))
        return fail(place, ENAMETOOLONG);
    return restart(walk, rest);
}

static bool add_name(Place *place, const char *name, size_t length)
{
    size_t used = place->path[1] ? strlen(place->path) : 0;
    if (used + length + 2 > PATH_MAX)
        return fail(place, ENAMETOOLONG);
    place->path[used] = '/';
    *(char *)mempcpy(place->path + used + 1, name, length) = '\0';
    return true;
}

/* Past a missing name the path is only completed. True to start again. */
static bool walk_once(Walk *walk)
{
    Place *place = walk->place;
    const char *rest = walk->todo + strspn(walk->todo, "/");
    base_path_join(place->path, "/", "", "");
    unsigned folders = look_up(place, shim_files_are_private() ? ALL_LAYERS : LAYER_REAL, !*rest);
    while (*rest) {
        const char *name = rest;
        size_t length = strcspn(name, "/");
        rest += length + strspn(name + length, "/");
        if (length <= 2 && strspn(name, ".") >= length) {
            if (length == 2)
                base_path_pop(place->path);
            if (length == 2 || !*rest)
                return restart(walk, rest);
            continue;
        }
        if (!add_name(place, name, length))
            return false;
        folders = look_up(place, folders, !*rest);
        bool must_be_folder = name[length] == '/';
        if (S_ISLNK(place->about.st_mode) && (must_be_folder || walk->follows_last_link))
            return follow_link(walk, rest);
        if (place->layers ? must_be_folder && !folders : *rest) {
            if (shim_files.keeps && !place->error)
                shim_side_file_passed(place);
            fail(place, place->layers ? ENOTDIR : ENOENT);
        }
    }
    return false;
}

static bool find_folder(Place *place, int folder)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    bool is_found = folder == AT_FDCWD ? KERNEL(getcwd, place->path, PATH_MAX) > 0
                                       : base_path_read_link(link, place->path);
    if (!is_found || *place->path != '/')
        return fail(place, folder == AT_FDCWD ? ENOENT : is_found ? ENOTDIR : EBADF);
    translate(place, place->path, true);
    return true;
}

static bool begin(Walk *walk, int folder, const char *text)
{
    Place *place = walk->place;
    if (!*text && folder != AT_FDCWD) {
        snprintf(walk->todo, sizeof walk->todo, "/proc/self/fd/%d", folder);
        return walk->follows_last_link = true;
    }
    if (*text != '/')
        return find_folder(place, folder) && restart(walk, text);
    if (!base_path_join(walk->todo, text, "", ""))
        return fail(place, ENAMETOOLONG);
    translate(place, walk->todo, false);
    return true;
}

void shim_place_find(Place *place, int folder, const char *text, bool follows_last_link)
{
    Walk walk;
    walk.place = place;
    walk.follows_last_link = follows_last_link;
    walk.links = place->error = 0;
    place->is_diverted = false;
    bool has_begun = begin(&walk, folder, text);
    while (has_begun && walk_once(&walk))
        continue;
    if (!has_begun)
        *place->path = '\0';
    if (place->error)
        fail(place, place->error);
    place->owner = shim_owner_of(place->path);
}
