/* Makes and removes private trees (tree.h), for the command and for a preload that runs without it.
 *
 * A tree belongs to one process, and is named after it. A watcher removes the tree when that
 * process ends, however it does. If the watcher is killed too, whoever next makes a tree removes
 * the old.
 */
#ifndef LIBCONTROL_TREE_MAKE_H
#define LIBCONTROL_TREE_MAKE_H

#include <sys/types.h>

#include "libcontrol/tree.h"

typedef struct {
    pid_t owner;
    unsigned number;     /* tells one owner's trees apart */
    const char *home;    /* the folder that the job starts in; it need not exist */
    const char *outputs; /* a folder to keep the written layer in, or NULL */
    const char *record;  /* a record's folder or an extract, to restore files from; or NULL */
    bool is_quiet;       /* says nothing of inputs that have changed since they were kept */
    const char *parent;  /* the folder to make it in, or NULL for the temporary one */
} TreeSpec;

/* If another process is making this very tree, waits for it and shares it. False, after a remark.
 */
bool control_tree_make(Tree *tree, const TreeSpec *spec);

/* An empty folder that is named and watched like a tree of this process's. The caller frees the
 * path. NULL, after a remark. */
char *control_tree_make_scratch(unsigned number);

/* Makes a remark of each distinct line that has been reported since the last time. */
void control_tree_print_problems(const Tree *tree);

/* Leaves the outputs, if they were to be kept. Harmless if there is no tree. */
void control_tree_remove(Tree *tree);

#endif
