"""Older systems, and vendors' MPIs and compiler wrappers."""

import importlib
import re
import shlex
import shutil

from harness import SOURCE, Skip

from .replay import assert_same


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def old_kernel(case, scenario, **options):
    """Runs another scenario, in which mpirr and its jobs have only the calls of Linux 4.18."""
    words = shlex.join(map(str, [case.compile("old_kernel.c"), case.tool]))
    case.tool = script(case.dir / "bin/mpirr", f'exec {words} "$@"')
    module, function = scenario.split(".")
    getattr(importlib.import_module(f"scenarios.{module}"), function)(case, **options)


def renamed(case):
    """Vendors bundle MPI and UCX under names of their own. The new names are as long as the old."""
    names = {"libmpich.so.12": "libvendor.so.1", "libucp.so.0": "libucp-a.so"}
    found = dict(re.findall(r"(\S+) => (\S+)", case.run(["ldd", case.compile()]).stdout))
    if not names.keys() <= found.keys():
        raise Skip("the MPI is not Debian's MPICH")
    for old, new in [*((found[name], names[name]) for name in names), (case.compile(), "program")]:
        copy = shutil.copy(old, case.dir / new)
        data = copy.read_bytes()
        for name, other in names.items():
            data = data.replace(name.encode(), other.encode())
        copy.write_bytes(data)
    case.env["LD_LIBRARY_PATH"] = case.dir
    recorded = case.record(command=case.command(program=case.dir / "program"))
    assert case.info()["abi"] == "mpich"
    assert_same(recorded, case.replay())


def configure(case, *options, **settings):
    return case.run([SOURCE / "configure", "--quiet", "--cache-file=cache", "--no-create",
                     *options], **settings)


def configured(case, variable):
    value = re.search(rf"^{variable}=(.*)$", (case.dir / "config.log").read_text(), re.MULTILINE)
    return shlex.split(shlex.split(value[1])[0])


def wrappers(case):
    """Intel's quotes its paths. Cray's has no -show, and Spack's compiler for it prints nothing."""
    if (SOURCE / "config.status").exists():
        raise Skip("the source tree is configured in place")
    headers = case.dir / "an mpi/include"
    headers.mkdir(parents=True)
    (headers / "mpi.h").write_text("#define MPICH_NUMVERSION 30400002\n")
    flags = ["-isystem", str(headers)]
    intel = script(case.dir / "intel/mpicc", f"""echo 'gcc -I"{headers}" -L"/x" -lmpi'""")
    configure(case, f"--with-mpi={intel}")
    assert configured(case, "FAMILIES") == ["mpich"] and configured(case, "MPICH_CPPFLAGS") == flags
    cray = script(case.dir / "cray/cc",
                  f"""[ "$1" = --cray-print-opts=cflags ] && echo '-I"{headers}"'""")
    configure(case, f"--with-mpich={cray}", "--without-openmpi")
    assert configured(case, "MPICH_CPPFLAGS") == flags
    configure(case, "--with-mpi=gcc", env={"CPATH": headers})
    assert configured(case, "FAMILIES") == ["mpich"]
    configure(case, "--with-mpi=true", status=1).expect("gives no compiler wrapper")
