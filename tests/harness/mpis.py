"""The MPI installations to test on, and how to keep each on this machine."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

LOCAL_ONLY = {
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "HYDRA_IFACE": "lo",
    "HWLOC_COMPONENTS": "-gl",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_topo": "basic",  # the other one can hang in MPI_Dist_graph_create
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
OPENMPI_4 = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
OPENMPI_5 = {
    "OMPI_MCA_btl": "self,sm",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
INTEL = {"I_MPI_FABRICS": "shm", "I_MPI_HYDRA_IFACE": "lo", "I_MPI_HYDRA_BOOTSTRAP": "fork",
         "I_MPI_PIN": "0"}

# Open MPI 5 and vendors' MPIs cannot be held to loopback, so they get a network with nothing else.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c",
                   'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"]


@dataclass(frozen=True)
class Mpi:
    name: str
    family: str  # "mpich" or "openmpi"
    release: int  # the implementation's major version
    standard: float  # the version of the MPI standard, such as 3.1
    mpicc: Path

    @classmethod
    def probe(cls, name, mpicc):
        macros = subprocess.run(
            [mpicc, "-E", "-dM", "-x", "c", "-"], input="#include <mpi.h>\n", text=True,
            stdout=subprocess.PIPE, check=True, env=dict(os.environ, MPICH_CC="cc", OMPI_CC="cc"))
        number = dict(re.findall(r'#define (\w+) "?(\d+)', macros.stdout))
        family = "openmpi" if "OMPI_MAJOR_VERSION" in number else "mpich"
        release = number.get("OMPI_MAJOR_VERSION") or number.get("MPICH_VERSION", 5)
        standard = float(f"{number['MPI_VERSION']}.{number['MPI_SUBVERSION']}")
        if family == "openmpi" and int(release) >= 5:
            standard = max(standard, 4.0)  # it says 3.1, but lacks only the large counts
        return cls(name, family, int(release), standard, Path(mpicc))

    def tool(self, name):
        """A program beside mpicc, with the same suffix: mpiexec.mpich for mpicc.mpich."""
        return self.mpicc.with_name(self.mpicc.name.replace("mpicc", name))

    @property
    def prefix(self):
        return self.mpicc.parent.parent

    @property
    def is_intel(self):
        return (self.prefix / "bin/impi_info").exists()

    @property
    def is_isolated(self):
        is_mvapich = any(self.prefix.glob("conda-meta/mvapich-*"))
        return self.is_intel or is_mvapich or (self.family == "openmpi" and self.release >= 5)

    @property
    def environment(self):
        if self.is_intel:
            return LOCAL_ONLY | INTEL
        if self.family == "mpich":
            return LOCAL_ONLY
        return LOCAL_ONLY | (OPENMPI_5 if self.release >= 5 else OPENMPI_4)

    def launcher(self, ranks):
        return [*(PRIVATE_NETWORK if self.is_isolated else []), self.tool("mpiexec"), "-n", ranks]


def session_folder():
    """The name of the temporary folder that Open MPI 4 shares among a user's jobs."""
    return f"ompi.{os.uname().nodename.partition('.')[0]}.{os.geteuid()}"


def find(build):
    """Those that configure found, then those in MPIRR_TEST_PREFIXES."""
    makefile = (build / "Makefile").read_text()
    wrappers = [(family.lower(), path) for family, path
                in re.findall(r"^(MPICH|OPENMPI)_MPICC = (.+)$", makefile, re.MULTILINE)]
    for prefix in filter(None, os.environ.get("MPIRR_TEST_PREFIXES", "").split(":")):
        wrappers.append((Path(prefix).name, Path(prefix).resolve() / "bin/mpicc"))
    return [Mpi.probe(name, path) for name, path in wrappers]
