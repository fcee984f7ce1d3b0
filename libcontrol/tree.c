#include "libcontrol/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "libbase/kernel.h"
#include "libbase/table.h"
#include "libformat/journal.h"

/* The link to the home is made last. */
bool control_tree_open(Tree *tree, const char *root)
{
    char link[PATH_MAX];
    bool is_whole =
        base_path_join(link, root, "/home", "") && base_path_read_link(link, tree->home) &&
        base_path_join(link, root, "/written", "") && base_path_read_link(link, tree->outputs);
    base_path_join(tree->root, is_whole ? root : "", "", "");
    return is_whole;
}

bool control_tree_locate(const Tree *tree, Layer layer, const char *path, char *out)
{
    if (layer == LAYER_RESTORED)
        return base_path_join(out, tree->root, "/restored", path);
    if (layer != LAYER_WRITTEN)
        return base_path_join(out, path, "", "");
    const char *rest = base_path_below(path, tree->home);
    return rest ? base_path_join(out, tree->root, "/written", *rest ? rest : "/")
                : base_path_join(out, tree->root, "/written/" TREE_OUTSIDE, path);
}

bool control_tree_prepare(const Tree *tree, Layer layer, const char *path, char *out)
{
    bool fits = control_tree_locate(tree, layer, path, out);
    base_path_make_parents(out, strlen(tree->root), 0777);
    return fits;
}

static bool rewrite(char *place, const char *folder, const char *rest)
{
    char path[PATH_MAX];
    if (rest && strcmp(rest, "/") == 0)
        rest = "";
    return rest && base_path_join(path, *rest && !folder[1] ? "" : folder, rest, "") &&
           base_path_join(place, path, "", "");
}

static bool translate_written(const Tree *tree, char *place, const char *rest)
{
    return rest && (rewrite(place, "/", base_path_below(rest, "/" TREE_OUTSIDE)) ||
                    rewrite(place, tree->home, rest));
}

bool control_tree_translate(const Tree *tree, char *place, bool is_resolved)
{
    if (is_resolved && translate_written(tree, place, base_path_below(place, tree->outputs)))
        return true;
    const char *rest = base_path_below(place, tree->root);
    return rest && (rewrite(place, "/", base_path_below(rest, "/restored")) ||
                    translate_written(tree, place, base_path_below(rest, "/written")));
}

static void locate_numbered(const Tree *tree, const char *folder, uint64_t number, char *out)
{
    char name[32];
    snprintf(name, sizeof name, COPY_NAME_FORMAT, number);
    base_path_join(out, tree->root, folder, name);
}

/* Only a folder that an upper layer has too is searched for marks. */
void control_tree_mark(const Tree *tree, const char *path, TreeMark mark)
{
    char place[PATH_MAX];
    control_tree_prepare(tree, LAYER_RESTORED, path, place);
    locate_numbered(tree, "/marks/", base_key_of_text(mark, path), place);
    KERNEL(mknodat, AT_FDCWD, place, S_IFREG | 0600, 0);
}

bool control_tree_has_mark(const Tree *tree, const char *path, TreeMark mark)
{
    char place[PATH_MAX];
    locate_numbered(tree, "/marks/", base_key_of_text(mark, path), place);
    return KERNEL(faccessat, AT_FDCWD, place, F_OK) == 0;
}

void control_tree_locate_copy(const Tree *tree, uint64_t version, char *out)
{
    locate_numbered(tree, "/kept/", version, out);
}

void control_tree_report(const Tree *tree, const char *line)
{
    char path[PATH_MAX];
    base_path_join(path, tree->root, "/problems", "");
    long fd = KERNEL(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const struct iovec parts[] = {{(char *)line, strlen(line)}, {"", 1}};
    KERNEL(writev, fd, parts, 2);
    KERNEL(close, fd);
}

bool control_tree_has_problems(const Tree *tree)
{
    char path[PATH_MAX];
    return *tree->root && base_path_join(path, tree->root, "/problems", "") &&
           KERNEL(faccessat, AT_FDCWD, path, F_OK) == 0;
}
