"""Tests that are programs of the build tree, and need no MPI."""

from harness import Skip


def program(case, path, arguments=""):
    if not (case.build / path).exists():
        raise Skip(f"{path} is not built; `make check` builds it if configure found what it needs")
    return case.run([case.build / path, *arguments.split()])


def suite(case, name):
    """One suite of tests/unit."""
    program(case, "tests/unit/format", name).expect(r"100%: Checks: [1-9]", stream="stdout")
