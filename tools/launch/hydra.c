/* Hydra, MPICH's launcher. It passes the whole environment to every rank.
 *
 * As soon as one rank has died it kills the rest with SIGKILL, and given SIGTERM it prints a page
 * that blames the program. It may then exit with 0.
 */
#include "tools/launch/launcher.h"

const Launcher tool_launcher_hydra = {
    .abi = "mpich",
    .names = (const char *const[]){"mpiexec", "mpirun", NULL},
    .host_words = (const char *const[]){"-hosts", "--hosts", "-host", "-f", "-hostfile",
                                        "-machinefile", NULL},
    .host_variables = (const char *const[]){"HYDRA_HOST_FILE", "PBS_NODEFILE", "PE_HOSTFILE",
                                            "LSB_MCPU_HOSTS", NULL},
    .interface_variable = "HYDRA_IFACE",
    .local_options = (char *const[]){"-hosts", "localhost", NULL},
    .segments =
        (const char *const[]){"mpich_shar_tmp*", "mpich_shm_*", "mpich_vci_*", "ucx_shm_*", NULL},
    .needs_no_cleanup = true,
};
