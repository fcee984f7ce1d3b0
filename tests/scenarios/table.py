"""The tables of MPI functions and of variables."""

import hashlib
import re

from harness import SOURCE

TABLE = (SOURCE / "libformat/calls.def").read_text()
NAMES = re.findall(r"^(?:CALL|LOCAL)\((\w+)", TABLE, re.MULTILINE)
CALLS = re.findall(r'^CALL\((\w+), \w+, (\d+), "(.*)"', TABLE, re.MULTILINE)
ROWS = re.findall(r'^CALL\((\w+), (\w+), \d+, "(.*)", (\w+), (.*)\)$', TABLE, re.MULTILINE)


def numbering(case, rows, digest):
    """Records hold row numbers, so rows may only be added at the end."""
    assert len(set(NAMES)) == len(NAMES), "a function has two rows"
    found = hashlib.sha256(" ".join(NAMES[:int(rows)]).encode()).hexdigest()[:16]
    assert found == digest, f"a row has moved: the first {rows} have the digest {found}"


def coverage(case):
    """Every function in this MPI's header has a row, with as many parameters."""
    header = case.run([case.mpi.mpicc, "-E", "-P", "-x", "c", "-"], stdin=b"#include <mpi.h>\n",
                      env={"MPICH_CC": "gcc", "OMPI_CC": "gcc"}).stdout
    header = re.sub(r'"(?:[^"\\]|\\.)*"', "", header)
    declared = dict(re.findall(r"\bP(MPI_\w+)\s*\(([^()]*)\)", header))
    assert len(declared) > 350, f"only {len(declared)} functions were found in mpi.h"
    assert not declared.keys() - NAMES, f"no row for {sorted(declared.keys() - NAMES)}"
    for name, arity, roles in CALLS:
        assert len(roles) == int(arity), f"{name} has {len(roles)} roles"
        if name in declared:
            count = 0 if declared[name].strip() == "void" else declared[name].count(",") + 1
            assert count == int(arity), f"{name} has {count} parameters, not {arity}"


def columns(case):
    """Each row's flow and traits fit its shape, its roles and MPI's rules for names."""
    assert len(ROWS) == len(CALLS) > 300, "a row lacks a column"
    rooted = {"BCAST", "GATHER", "SCATTER", "REDUCE"}
    reducing = {"REDUCE", "ALLREDUCE", "REDUCE_SCATTER", "SCAN", "EXSCAN"}
    for name, shape, roles, flow, traits in ROWS:
        is_collective = shape == "COLLECTIVE" or (shape == "PERSISTENT" and "g" not in roles)
        assert (flow != "NONE") == is_collective, f"{name} has the flow {flow}"
        if is_collective:
            assert re.fullmatch(f"MPIX?_I?{flow}(V|W|_BLOCK)?(_INIT)?(_C)?", name.upper()), \
                f"{name} is no form of {flow}"
            assert ("r" in roles) == (flow in rooted), f"{name}: a root does not fit {flow}"
            assert ("o" in roles) == (flow in reducing), f"{name}: an MPI_Op does not fit {flow}"
            assert ("B" in roles) == (flow != "BARRIER"), f"{name}: its buffers do not fit {flow}"
        for trait, pattern in [("LARGE", ".*_c"), ("SYNCHRONOUS", "MPI_(Is|S)send.*"),
                               ("BUFFERED", "MPI_(Ib|B)send.*"), ("FILE_ALL", "MPI_File_.*_all.*")]:
            assert (f"TRAIT_{trait}" in traits) == bool(re.fullmatch(pattern, name)), \
                f"{name} is wrong about TRAIT_{trait}"


def page(case):
    made = case.run([SOURCE / "scripts/coverage"]).stdout
    assert sorted(re.findall(r"`(MPIX?_\w+)`", made.partition("## MPI functions")[2])) == \
        sorted(NAMES), "a function is not on the page once"
    assert made == (SOURCE / "docs/coverage.md").read_text(), \
        "the page is out of date; run: scripts/coverage > docs/coverage.md"


def variables(case):
    """The manual lists the public variables, and no source spells one past the table."""
    rows = re.findall(r"^(PUBLIC|PRIVATE)\((\w+)", (SOURCE / "libbase/variables.def").read_text(),
                      re.MULTILINE)
    listed = re.findall(r"^\| `MPIRR_(\w+)", (SOURCE / "docs/mpirr.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name for kind, name in rows if kind == "PUBLIC")
    spelt = [path for folder in ("lib*", "tools") for path in SOURCE.glob(f"{folder}/**/*.c")
             if re.search(r'"MPIRR_\w*["=]', path.read_text())]
    assert not spelt, spelt
