/* mpirr agent */
#include <signal.h>

#include "libbase/variables.h"
#include "tools/agent/agent.h"
#include "tools/agent/requests.h"
#include "tools/util/cli.h"

static bool sweeps;

static const Option options[] = {
    {"sweep", .help = "under Slurm: seal what is left on this node at the end", .flag = &sweeps},
    {0},
};

/* Slurm sends whatever is meant for the job to all its processes. */
static void ignore_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static int run(const Arguments *arguments)
{
    (void)arguments;
    const char *contact = base_variable(VARIABLE_SUPERVISOR);
    const char *dir = base_variable(VARIABLE_DIR);
    if (!contact || !dir || !(sweeps || agent_requests_open()))
        tool_cli_refuse("a job starts its agents by itself; there is no need to run this");
    ignore_signals();
    if (sweeps)
        agent_sweep(contact, dir);
    else if (base_variable(VARIABLE_BOARD))
        agent_serve_replay(contact);
    else
        agent_serve_recording(contact, dir);
    return 0;
}

TOOL_COMMAND(.name = "agent", .summary = "look after a job's ranks on another host (automatic)",
             .usage = "[OPTIONS]",
             .description =
                 "A job that mpirr records or replays starts this on each of its other hosts.\n"
                 "It watches that host's ranks for the mpirr command, and ends with the job.\n",
             .options = options, .run = run)
