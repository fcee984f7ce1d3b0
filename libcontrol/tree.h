/* The private tree: the files that a replay sees, and the only ones that it can change.
 *
 * A replay runs the program again, and the program would overwrite the user's results, and read
 * inputs that have changed since. So each path is looked up in three layers, from the top:
 *
 *     ROOT/written     what the replay has made or changed, laid out like the folder that it runs
 *                      in (its home); other paths are under _outside there
 *     ROOT/restored    what the run found, wherever the real files now differ from that
 *     the real files   never changed
 *
 * A mark hides a path in the two lower layers: the replay has removed it, or it was not there when
 * the run began. All processes of a job share the tree, through nothing but the file system.
 * libshim/files does the looking up; tree_make.h makes and removes trees.
 *
 * The functions here do not allocate.
 */
#ifndef LIBCONTROL_TREE_H
#define LIBCONTROL_TREE_H

#include "libbase/path.h"

#define TREE_OUTSIDE "_outside"

/* A regular file with this mode bit has the size and time of one whose contents were not kept. */
enum { TREE_PLACEHOLDER = S_ISVTX };

typedef enum { LAYER_NONE, LAYER_REAL = 1, LAYER_RESTORED = 2, LAYER_WRITTEN = 4 } Layer;

typedef enum {
    TREE_HIDDEN,
    TREE_UNLISTED, /* it can be opened, but its folder's listing leaves it out */
} TreeMark;

typedef struct {
    char root[PATH_MAX]; /* empty if there is no tree */
    char home[PATH_MAX];
    char outputs[PATH_MAX]; /* where ROOT/written leads */
} Tree;

/* False if there is no whole tree at `root`. */
bool control_tree_open(Tree *tree, const char *root);

/* Where a path is in a layer. False if that is too long. */
bool control_tree_locate(const Tree *tree, Layer layer, const char *path, char *out);

/* The same, after making the folders that lead there. */
bool control_tree_prepare(const Tree *tree, Layer layer, const char *path, char *out);

/* Turns a place in a layer back into the path that it stands for. False if it is in none. The
 * kernel's spelling of a place, as in /proc/self/fd, needs `is_resolved`. */
bool control_tree_translate(const Tree *tree, char *place, bool is_resolved);

void control_tree_mark(const Tree *tree, const char *path, TreeMark mark);
bool control_tree_has_mark(const Tree *tree, const char *path, TreeMark mark);

/* Where the copy of a version (libformat/journal.h) is, if the record has one. */
void control_tree_locate_copy(const Tree *tree, uint64_t version, char *out);

/* Adds a line and a NUL to ROOT/problems. Each is a reason why the replay is not faithful. */
void control_tree_report(const Tree *tree, const char *line);
bool control_tree_has_problems(const Tree *tree);

#endif
