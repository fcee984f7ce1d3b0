/* The private tree (libcontrol/tree.h) of a job that the command starts. */
#ifndef TOOLS_SUPERVISE_TREE_H
#define TOOLS_SUPERVISE_TREE_H

#include "libcontrol/tree_make.h"
#include "tools/util/text.h"

/* What the user has asked for. */
typedef struct {
    const char *outputs;
    bool in_place;
} TreeChoice;

/* Rows of Option (tools/util/cli.h) for a TreeChoice. */
/* clang-format off */
#define TOOL_TREE_OPTIONS(choice)                                                                  \
    {"outputs", 0, "DIR", "keep what the job writes in DIR, a new or empty folder",                \
     .text = &(choice).outputs},                                                                   \
    {"in-place", .help = "read and write the real files", .flag = &(choice).in_place}
/* clang-format on */

/* Refuses a choice that contradicts itself, and fills in what the user's variables say. */
void tool_tree_settle(TreeChoice *choice);

/* Adds the variables with which a preload makes that choice for itself. */
void tool_tree_add_variables(const TreeChoice *choice, Words *variables);

/* For a job that starts in `directory`, or here if that is NULL. `record` and `outputs` may be
 * NULL. `shared` is a folder that other hosts can see, or NULL if the job keeps to this one. It is
 * NULL after a remark. */
Tree *tool_tree_make(const char *record, const char *directory, const char *outputs,
                     const char *shared, bool is_quiet);

/* NULL is harmless. */
void tool_tree_remove(Tree *tree);

#endif
