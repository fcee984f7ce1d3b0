/* The command `mpirr`. Every other file in this folder is one subcommand: its options, its help,
 * and what it prints. It registers itself with TOOL_COMMAND (tools/util/cli.h), and leaves work
 * that another subcommand could want to the other folders of tools/.
 */
#include "tools/launch/job.h"
#include "tools/util/cli.h"

int main(int argc, char **argv)
{
    int status = tool_cli_main(argc, argv);
    /* Work that was interrupted has not failed. */
    int signal = tool_job_interruption();
    return status == EXIT_MPIRR && signal ? SHELL_SIGNAL_BASE + signal : status;
}
