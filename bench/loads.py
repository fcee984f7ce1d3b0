"""What `make bench` runs, and how to prepare each load."""

import itertools
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

SOURCE = Path(__file__).resolve().parent.parent
MUMPS = "/usr/lib/mumps/dsimpletest"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


@dataclass(frozen=True)
class Load:
    name: str
    ranks: int
    program: str  # a C file of the project, or one of Debian's programs
    arguments: tuple[str, ...] = ()
    runs: Optional[int] = None  # at most this many, for a long one
    threads: int = 1  # of OpenMP, in each rank
    settings: tuple[str, ...] = ()  # NAME=VALUE for each rank


def fixed(mode: str, ranks: int, count: int, runs: Optional[int] = None) -> Load:
    return Load(f"{mode}-{ranks}", ranks, "tests/programs/load.c", (mode, str(count)), runs)


def hybrid(mode: str, ranks: int, threads: int, count: int) -> Load:
    return Load(f"hybrid-{mode}", ranks, "bench/hybrid_load.c", (mode, str(count)), threads=threads)


def scale(mode: str, count: int, runs: Optional[int] = None) -> Load:
    return Load(f"{mode}-{count:.0e}".replace("e+0", "e"), 1, "bench/scale.c", (mode, str(count)),
                runs)


# The counts give plain runs of about two seconds on the machine of docs/performance.md.
SPEED = [fixed("pingpong", 2, 3000000), fixed("stream", 2, 6000000),
         fixed("particles", 2, 400000), fixed("halo", 2, 200000), fixed("farm", 4, 200000),
         fixed("particles", 16, 20000), fixed("particles", 64, 2000, runs=1),
         hybrid("stencil", 1, 2, 100000), hybrid("chunks", 1, 2, 600000),
         hybrid("locks", 1, 2, 20000000), hybrid("multiple", 2, 1, 4000000),
         hybrid("accumulate", 2, 1, 10000)]
MDRUN = ("mdrun", "-deffnm", "md", "-nsteps", "8000")
APPLICATIONS = [Load("gromacs-2", 2, "gmx_mpi", MDRUN),
                Load("gromacs-threads", 1, "gmx_mpi", MDRUN, threads=2),
                Load("lammps-2", 2, "lmp", ("-in", "in.melt")),
                # It prints sizes that depend on addresses, so its output is not compared.
                Load("nwchem-2", 2, "nwchem.mpich", ("water.nw",),
                     settings=("ARMCI_USE_WIN_ALLOCATE=0", "MPIRR_VERIFY=0")),
                Load("mumps-4", 4, MUMPS), Load("hpcc-4", 4, "hpcc")]
SCALE = [Load("start-up", 1, "bench/scale.c", ("polls", "0")),
         scale("pending", 10, runs=3), scale("pending", 100000, runs=3),
         scale("receives", 10 ** 7, runs=1), scale("receives", 10 ** 8, runs=1),
         scale("polls", 10 ** 9, runs=1)]


def stencil_matrix(side: int) -> str:
    """An unsymmetric 3-D stencil system, as MUMPS's dsimpletest reads it."""
    rng = random.Random(1)
    cells = itertools.product(range(side), repeat=3)
    number = {cell: i for i, cell in enumerate(cells, start=1)}
    entries = []
    for cell, row in number.items():
        entries.append(f"{row} {row} {6 + rng.random():.4f}")
        for axis, step in itertools.product(range(3), (1, -1)):
            near = (*cell[:axis], cell[axis] + step, *cell[axis + 1:])
            if near in number:
                entries.append(f"{row} {number[near]} {-0.5 - rng.random() / 2:.4f}")
    right = [f"{rng.random():.4f}" for _ in number]
    return "\n".join([str(len(number)), str(len(entries)), *entries, *right, ""])


def make_water(folder: Path) -> None:
    for words in ("solvate -cs spc216.gro -box 2.6 2.6 2.6 -o conf.gro -p topol.top",
                  "grompp -f md.mdp -c conf.gro -p topol.top -o md.tpr -maxwarn 2"):
        subprocess.run(["gmx", *words.split()], cwd=folder, check=True, capture_output=True)


def prepare(load: Load, mpi: str, folder: Path) -> Optional[list[str]]:
    """Returns the command to run in `folder`, with the file "input" there as standard input; or
    None if the program is not installed. `env` goes after its first three words. Debian's
    applications are built on Open MPI, unless their names say otherwise."""
    shutil.copytree(SOURCE / "bench/inputs", folder, dirs_exist_ok=True)
    (folder / "input").write_text(stencil_matrix(32) if load.program == MUMPS else "")
    if load.program.endswith(".c"):
        program: Optional[str] = str(folder / "load")
        subprocess.run([f"mpicc.{mpi}", "-O2", "-w", "-include", SOURCE / "bench/true_clock.h",
                        *(["-fopenmp"] if load.name.startswith("hybrid") else []),
                        "-o", folder / "load", SOURCE / load.program], check=True)
    else:
        program = shutil.which(load.program)
        mpi = "mpich" if load.program.endswith(".mpich") else "openmpi"
    if not program:
        return None
    if load.program == "hpcc":
        (folder / "hpccinf.txt").write_text(re.sub(r"\d+(?= +Ns)", "1000", HPCC_INPUT.read_text()))
    if load.program == "gmx_mpi":
        make_water(folder)
    return [f"mpiexec.{mpi}", "-n", str(load.ranks), f"OMP_NUM_THREADS={load.threads}",
            *load.settings, program, *load.arguments]
