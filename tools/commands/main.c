/* The mpirr command. Each file in commands/ registers one subcommand. */
#include "tools/util/cli.h"

int main(int argc, char **argv)
{
    return tool_cli_main(argc, argv);
}
