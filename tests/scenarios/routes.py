"""However a program reaches MPI, its calls are replayed, or the user is told that they are not."""

import shlex

from .replay import assert_faithful, assert_races_differ, forced


def plugin(case):
    library = case.compile("plugin.c", "-shared", "-fPIC")
    command = case.command(*case.arguments, library)
    recorded = case.record(command=command)
    assert_races_differ(recorded, case.plain(command))
    assert_faithful(recorded, case.replay())


def window(case):
    warning = "MPI_Win_shared_query: loads and stores in a shared window"
    case.record().expect(warning)
    case.replay().expect(warning, "results may differ")


def nested(case):
    """What the inner job prints must not reach its parent's pipe or file."""
    inner = shlex.join(map(str, case.command("nothing", ranks=1)))
    strip = "unset $(env | grep -oE '^(PMI|OMPI_[^M]|OMPI_MCA_(ess|orte|pmix))[A-Za-z0-9_]*')"
    script = f"{strip}; said=$({inner} 2>&1) && case $said in *mpirr*) false; esac"
    case.record(command=case.command("job", script)).expect("a rank started another MPI job")
    case.replay().expect("results may differ, because .*a rank started another MPI job")


def callbacks(case):
    """Not among the solo tests: a rank alone gets a reduction's result, and runs no operation."""
    forced(case)
