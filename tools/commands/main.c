/* The command `mpirr`. Every other file in this folder is one subcommand: its options, its help,
 * and what it prints. It registers itself with TOOL_COMMAND (tools/util/cli.h), and leaves work
 * that another subcommand could want to the other folders of tools/.
 */
#include "tools/util/cli.h"

int main(int argc, char **argv)
{
    return tool_cli_main(argc, argv);
}
