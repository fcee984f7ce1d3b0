/* Fills a new tree's lower layer and marks, so that its job finds what the recorded one found. */
#ifndef LIBCONTROL_TREE_RESTORE_H
#define LIBCONTROL_TREE_RESTORE_H

#include "libcontrol/tree.h"

/* An input that has changed and was not kept is reported to the tree. False, after a remark, if the
 * tree cannot be written. */
bool control_tree_restore(const Tree *tree, const char *record, bool is_quiet);

/* Takes out of the written layer the inputs that were put there and are still as they were. */
void control_tree_drop_unwritten(const Tree *tree);

#endif
