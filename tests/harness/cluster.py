"""The cluster that tests/bed makes: the hosts login, node1 and node2, with or without Slurm."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from . import TESTS, Skip, processes

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
HOSTS = ("login", "node1", "node2")

# Takes the place of what keeps the other tests on loopback. Over UCX's TCP, MPICH 4.0 often hangs
# in MPI_Finalize by itself, so its jobs on several hosts are ones that crash or hang.
NETWORK = {"HYDRA_IFACE": "eth0", "FI_TCP_IFACE": "eth0", "UCX_TLS": "self,sm,tcp",
           "OMPI_MCA_oob_tcp_if_include": "eth0", "OMPI_MCA_btl": "self,vader,tcp"}


class Cluster:
    def __init__(self, case, slurm=False):
        if case.mpi.release >= 5:
            raise Skip("the bed is set up for Debian's MPIs")
        if case.sanitizer_flags:
            raise Skip("the sanitizer's options do not reach every process on the other hosts")
        if slurm and (os.geteuid() != 0 or not shutil.which("slurmctld", path=PATH)):
            raise Skip("Slurm takes its packages, and root")
        self.case = case
        self.dir = case.dir / "bed"
        self.local = self.dir / "local"
        self.options = ["--slurm"] if slurm else []
        self.env = NETWORK | {"TMPDIR": self.local, "PATH": f"{case.tool.parent}:{PATH}",
                              "SLURM_CONF": self.dir / "state/slurm.conf",
                              "SLURM_MPI_TYPE": "pmi2" if case.mpi.family == "mpich" else "pmix"}
        if case.mpi.family == "mpich":
            self.env["UCX_TLS"] = "self,tcp"

    def __enter__(self):
        self.bed = self.case.start([TESTS / "bed", self.dir, *self.options],
                                   env={"PATH": f"{Path(sys.executable).parent}:{PATH}"})
        processes.wait_until(lambda: self.bed.stdout or self.bed.ended(), "the bed")
        if not self.bed.stdout and "unshare" in self.bed.stderr:
            raise Skip(f"namespaces cannot be made here: {self.bed.stderr.strip()}")
        assert self.bed.stdout, self.bed.stderr
        self.login = next(processes.children(self.bed.pid)).pid
        return self

    def __exit__(self, error, *_):
        try:
            if not error:
                self.await_quiet()
        finally:
            processes.kill(self.login)
            self.bed.wait(None)

    def disk(self, name):
        return self.dir / "disks" / name

    def launcher(self, hosts=HOSTS):
        """MPI's own, by way of ssh. It starts one process for each host that is named."""
        mpiexec, ssh = self.case.mpi.tool("mpiexec"), self.dir / "ssh"
        if self.case.mpi.family == "mpich":
            return [mpiexec, "-launcher", "ssh", "-launcher-exec", ssh, "-hosts", ",".join(hosts),
                    "-n", len(hosts)]
        return [mpiexec, "--mca", "plm_rsh_agent", ssh, "--mca", "plm_rsh_no_tree_spawn", "1",
                "--map-by", "slot", "--host", ",".join(hosts), "-n", len(hosts),
                "-x", "STEER_DIR", "-x", "STEER_TIMING", "-x", "STEER_PATIENCE"]

    def start(self, argv, env=None, **settings):
        """On login. The command is the child of the job's process."""
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        return self.case.start(
            ["nsenter", "--target", self.login, *user, "--net", "--uts", "--ipc", "--mount",
             "--pid", "env", "-C", self.case.dir, *argv], env=self.env | (env or {}), **settings)

    def run(self, argv, status=0, **settings):
        return self.start(argv, **settings).wait(status)

    def mpirr(self, *arguments, **settings):
        return self.run([self.case.tool, *arguments], **settings)

    def find(self, *words, host=None):
        """The pids of the bed's processes whose command lines end with these words."""
        ending = "".join(f"{word}\0" for word in words).encode()
        found = []
        for process in processes.alive():
            try:
                if Path(f"/proc/{process.pid}/cmdline").read_bytes().endswith(ending) and (
                        not host or Path(f"/proc/{process.pid}/root{self.local}").samefile(
                            self.disk(host))):
                    found.append(process.pid)
            except OSError:
                pass
        return found

    def await_quiet(self):
        processes.wait_until(
            lambda: not any(process.name.startswith(("mpirr", "gdbserver"))
                            for process in processes.alive()), "mpirr's helpers to end")

    def await_empty_queue(self):
        self.run(["sh", "-c", 'while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done'])

    def submit(self, script, *options, **settings):
        """Returns the submitting command, whose folder the job's ranks talk through."""
        (self.case.dir / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
        return self.run(["sbatch", "--parsable", "--nodes=2", "--ntasks=3", *options, "job.sh"],
                        **settings)


def shell(*words):
    return shlex.join(map(str, words))
