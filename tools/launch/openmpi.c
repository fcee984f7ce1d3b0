/* Open MPI's launcher: ORTE in version 4, and PRRTE in version 5. */
#include <stdlib.h>
#include <string.h>

#include "tools/launch/launcher.h"
#include "tools/launch/setenv.h"
#include "tools/util/text.h"

/* It passes on its own variables, and otherwise only those that it is told to. Version 4 has two
 * lists: the public one cannot be used together with -x, and the internal one cannot be used
 * together with the public one. Version 5 asks PMIx. */
static void export_variables(char *const *command, const Words *names)
{
    const char *list = getenv("OMPI_MCA_mca_base_env_list") ? "OMPI_MCA_mca_base_env_list"
                                                            : "OMPI_MCA_mca_base_env_list_internal";
    const char *delimiter = getenv("OMPI_MCA_mca_base_env_list_delimiter");
    bool listed_by_user = tool_words_mention(command, "mca_base_env_list");
    setenv("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*", 0);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (strncmp(name, "OMPI_", strlen("OMPI_")) == 0)
            continue;
        if (!listed_by_user)
            tool_setenv_prepend(list, name, delimiter && *delimiter ? *delimiter : ';');
        tool_setenv_prepend("PMIX_MCA_pmdl_ompi_include_envars", name, ',');
    }
}

static bool shares_input(const char *word)
{
    return strcmp(word, "--stdin") == 0 || strcmp(word, "-stdin") == 0;
}

const Launcher tool_launcher_openmpi = {
    .abi = "openmpi",
    .names = (const char *const[]){"mpiexec", "mpirun", NULL},
    .export_variables = export_variables,
    .shares_input = shares_input,
    .host_words =
        (const char *const[]){"-H", "--host", "--hostfile", "--machinefile", "--rankfile", NULL},
    .host_variables = (const char *const[]){"OMPI_MCA_orte_default_hostfile",
                                            "PRTE_MCA_prte_default_hostfile", NULL},
    .interface_variable = "OMPI_MCA_oob_tcp_if_include",
    .local_options = (char *const[]){"--oversubscribe", NULL},
    .local_program_options = (char *const[]){"--host", "localhost", NULL},
    .segments = (const char *const[]){"vader_segment.*", "sm_segment.*", "osc_rdma.*", "osc_sm.*",
                                      "open_mpi.0*", NULL},
    .session_folders =
        (const char *const[]){"ompi.*.*/pid.#", "ompi.#", "prte.*.#.*", "prterun.*.#.*", NULL},
    .may_hang_after_crash = true, /* version 4 now and then deadlocks while it cleans up */
};
