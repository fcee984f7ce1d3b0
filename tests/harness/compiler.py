"""Compiles test programs when they are first needed, and keeps them until their sources change."""

import fcntl
import hashlib
import os
import re
import subprocess

from . import SOURCE, TESTS, Skip

PROGRAMS = TESTS / "programs"
C_FLAGS = ["-g", "-O1", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-pthread", f"-I{SOURCE}",
           # MPICH's MPI_STATUSES_IGNORE is the address 1, which GCC takes for an empty array.
           "--param=min-pagesize=0"]
LANGUAGES = {
    ".c": ("mpicc", C_FLAGS),
    ".cpp": ("mpicxx", [*C_FLAGS, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]),
    ".F90": ("mpifort", ["-g", "-O1", "-w", "-fallow-argument-mismatch"]),
}

# An installation's wrappers may name compilers that only the machine that built it had.
COMPILERS = {f"{family}_{variable}": compiler for family in ("MPICH", "OMPI")
             for variable, compiler in (("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran"))}
CLANG = [f"{family}_{choice}" for family in ("MPICH", "OMPI")
         for choice in ("CC=clang", "CXX=clang++")]


def locate(name):
    """A name is relative to tests/programs, or else to the top of the source tree."""
    return PROGRAMS / name if (PROGRAMS / name).exists() else SOURCE / name


def lines_with(name, text):
    """The numbers of a program's lines that hold the text. A newline in it ends the line."""
    lines = locate(name).read_text().splitlines(keepends=True)
    return [number for number, line in enumerate(lines, 1) if text in line]


def cached(cache, command, sources, name):
    digest = hashlib.sha256(repr(command).encode())
    for path in [*sources, *sorted(PROGRAMS.glob("*.h")), *sorted(SOURCE.glob("libbase/*.h"))]:
        digest.update(path.read_bytes())
    folder = cache / digest.hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / name).exists():
            done = subprocess.run([*command, "-o", "partial"], cwd=folder, text=True,
                                  env=os.environ | COMPILERS, capture_output=True)
            if "created by a different version of GNU Fortran" in done.stderr:
                raise Skip("this MPI's Fortran modules are for another gfortran")
            assert done.returncode == 0, f"cannot compile {sources[0]}:\n{done.stderr}"
            (folder / "partial").rename(folder / name)
    return folder / name


def build(cache, mpi, name, flags=()):
    """A program that includes steer.h or race.h, and any in Fortran, is linked with steer.c.
    -fopenmp=libomp is an option of Clang's, and chooses it."""
    source = locate(name)
    wrapper, language_flags = LANGUAGES[source.suffix]
    inputs = [source]
    if source.suffix == ".F90" or re.search(r'programs/(steer|race)\.h"', source.read_text()):
        steer = PROGRAMS / "steer.c"
        inputs.append(cached(cache, [mpi.mpicc, *C_FLAGS, "-fPIC", "-c", steer], [steer],
                             "steer.o"))
    libraries = ["-lm"]
    if mpi.prefix.name != "usr":
        libraries.append(f"-Wl,-rpath,{mpi.prefix}/lib")
    command = [mpi.tool(wrapper), *language_flags, *inputs, *flags, *libraries]
    if "-fopenmp=libomp" in flags:
        command = ["env", *CLANG, *command, "-Wno-unused-command-line-argument"]
    return cached(cache, command, inputs, source.stem)
