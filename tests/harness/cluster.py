"""Hosts made of namespaces, on a switch that leads nowhere else.

Each has its own name, network and disk. The disk is the test's folder `local` as the host sees it,
and `disks/NAME` as the test does. Everything else is shared, as on a parallel file system.
"""

import os
import shlex

from . import Skip, processes

PATH = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}

# Takes what MPICH's launcher gives to ssh. Like ssh, it passes on no variables.
REMOTE_SHELL = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
case $1 in
{cases}
*) echo "there is no host $1" >&2; exit 255 ;;
esac
shift
exec nsenter --target "$pid" --net --uts --mount env -i PATH="$PATH" sh -c "$*"
"""


class Cluster:
    def __init__(self, case, count, tcp):
        """Without `tcp`, only the launcher uses the network, and MPI uses shared memory. Over UCX's
        TCP, MPICH 4.0 often hangs in MPI_Finalize by itself: one rank waits for an answer from
        others that have gone on to the launcher's barrier."""
        if case.mpi.standard > 4.0:
            raise Skip("between these hosts MPICH 5 leaves messages undelivered, without mpirr too")
        self.transports = "self,tcp" if tcp else "self,sm"
        self.case = case
        self.local = case.dir / "local"
        self.addresses = {f"node{number}": f"192.0.2.{number}" for number in range(1, count + 1)}
        self.holders = {}
        self.shell = case.dir / "remote-shell"

    def hold(self, name, unshare, script):
        """Starts the process that keeps a set of namespaces in being."""
        job = self.holders[name] = self.case.start(
            [*unshare, "sh", "-ec", f"{script}; echo ready; exec sleep infinity"], env=PATH)
        processes.wait_until(lambda: job.stdout or job.ended(), name)
        if not job.stdout:
            raise Skip(f"namespaces cannot be made here: {job.stderr.strip()}")

    def enter(self, name, *kinds):
        return ["nsenter", "--target", self.holders[name].pid, "--user", "--preserve-credentials",
                *kinds]

    def add_host(self, name, address):
        self.disk(name).mkdir(parents=True)
        self.hold(name, [*self.enter("switch"), "unshare", "--net", "--uts", "--mount"], f"""
            hostname {name}
            mount --bind disks/{name} local
            mount --bind hosts /etc/hosts
            ip link add eth0 type veth peer name {name} netns {self.holders["switch"].pid}
            ip address add {address}/24 dev eth0
            ip link set eth0 up
            ip link set lo up""")
        self.case.run([*self.enter("switch", "--net"), "ip", "link", "set", name, "master",
                       "switch", "up"], env=PATH)

    def __enter__(self):
        self.local.mkdir()
        (self.case.dir / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {name}\n" for name, address in self.addresses.items()))
        self.hold("switch", ["env", "unshare", "--map-root-user", "--net"],
                  "ip link add switch type bridge; ip link set switch up")
        for name, address in self.addresses.items():
            self.add_host(name, address)
        self.shell.write_text(REMOTE_SHELL.format(cases="\n".join(
            f"{shlex.quote(name)}) pid={self.holders[name].pid} ;;" for name in self.addresses)))
        self.shell.chmod(0o755)
        return self

    def __exit__(self, *_):
        for job in self.holders.values():
            processes.kill(job.pid)
            job.wait(None)

    def disk(self, name):
        return self.case.dir / "disks" / name

    def launcher(self):
        """Starts one process on each host."""
        return [self.case.mpi.tool("mpiexec"), "-launcher", "ssh", "-launcher-exec", self.shell,
                "-iface", "eth0", "-genv", "UCX_TLS", self.transports,
                "-genv", "FI_TCP_IFACE", "eth0",
                "-hosts", ",".join(self.addresses), "-n", len(self.addresses)]

    def run(self, name, argv, **settings):
        return self.case.run([*self.enter(name, "--net", "--uts", "--mount"), "env", "-C",
                              self.case.dir, "-u", "HYDRA_IFACE", *argv], **settings)
