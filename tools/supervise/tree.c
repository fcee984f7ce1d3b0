#include "tools/supervise/tree.h"

#include <stdlib.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/util/cli.h"

void tool_tree_settle(TreeChoice *choice)
{
    if (!choice->outputs && !choice->in_place) {
        choice->outputs = base_variable(VARIABLE_OUTPUTS);
        choice->in_place = base_variable_flag(VARIABLE_IN_PLACE, false);
    }
    if (choice->outputs && choice->in_place)
        tool_cli_refuse("--outputs and --in-place cannot be used together");
}

void tool_tree_add_variables(const TreeChoice *choice, Words *variables)
{
    bool is_relative = choice->outputs && *choice->outputs != '/';
    char *here = is_relative ? realpath(".", NULL) : NULL;
    char *outputs = here ? base_format("%s/%s", here, choice->outputs) : NULL;
    tool_words_add(variables,
                   base_variable_setting(VARIABLE_OUTPUTS, here ? outputs : choice->outputs));
    tool_words_add(variables,
                   base_variable_setting(VARIABLE_IN_PLACE, choice->in_place ? "1" : NULL));
    free(outputs);
    free(here);
}

Tree *tool_tree_make(const char *record, const char *directory, const char *outputs,
                     const char *shared, bool is_quiet)
{
    static unsigned made;
    Tree *tree = base_alloc(1, sizeof *tree);
    char *path = record ? realpath(record, NULL) : NULL;
    TreeSpec spec = {getpid(),
                     made++,
                     directory ? directory : ".",
                     outputs,
                     path,
                     is_quiet,
                     shared && access(shared, W_OK) == 0 ? shared : NULL};
    bool is_made = control_tree_make(tree, &spec);
    free(path);
    control_tree_print_problems(tree);
    if (!is_made)
        free(tree);
    return is_made ? tree : NULL;
}

void tool_tree_remove(Tree *tree)
{
    if (tree)
        control_tree_remove(tree);
    free(tree);
}
