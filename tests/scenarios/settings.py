"""Reductions' bits, collectives' data, and MPI_T."""

import re

from .replay import assert_faithful, assert_same, lines


def terms(case):
    """Small results are kept, and do not hide that a rank gave other terms."""
    recorded = case.record()
    assert_faithful(recorded, case.replay(command=case.command("0", "none")))
    for form in "MPI_Reduce_scatter", "Allreduce_init":
        replayed = case.replay(command=case.command("0", form), status=125)
        replayed.expect(rf"rank \d gave other terms than in the record to \w*{form} at call")
        assert_same(recorded, replayed)


def checked(case):
    recorded = case.record("--reduction-budget", "0")
    for form in "MPI_Allreduce", "MPI_Reduce", "MPI_Iallreduce", "Allreduce_init":
        case.replay(command=case.command("0", form), status=125).expect(
            rf"Other bits than in the record came from \w*{form} at call \d+")
    accepted = case.replay("--no-verify").expect("gave other bits")
    assert len(lines(accepted)) == len(lines(recorded))


def late(case):
    """After many reductions only a running checksum is kept, and the last of them still count."""
    case.record()
    case.record(dir="short", command=case.command(1000, *case.arguments[1:]))
    long, short = ((case.dir / name / "rank-1.mpirr").stat().st_size
                   for name in ("record", "short"))
    assert long - short < 4608
    remark = case.replay(status=125).expect("one of the").stderr
    first, last = map(int, re.search(r"at call (\d+) to call (\d+)", remark).groups())
    assert 100000 - 256 < first < last


def kept(case):
    recorded = case.record("--reductions")
    assert case.info()["reductions"]
    same = set(lines(recorded)) & set(lines(case.plain()))
    assert all(line.startswith("1: MPI_Reduce:") for line in same), same
    assert_faithful(recorded, case.replay())


def verified(case):
    assert_faithful(case.record("--verify"), case.replay())
    names = {"mpich": [("MPI_Bcast", "is given"), ("MPI_Allgather", "gives"),
                       ("MPI_Ialltoallw", "is given"), ("MPI_Allreduce_init", "is given")],
             "openmpi": [("MPI_Scatterv", "is given"), ("MPI_Neighbor_alltoall", "is given")]}
    for name, verb in names[case.mpi.family]:
        case.replay(env={"COLLECTIVES_VARY": name}, status=125).expect(
            f"The data that {name} {verb} differs")


def named(case):
    """Each rank is given its settings by a wrapper, as if the launcher had."""
    variable, value, nodes = {
        "mpich": ("MPIR_CVAR_ALLREDUCE_SHORT_MSG_SIZE", "77", "MPI_LOCALNRANKS"),
        "openmpi": ("OMPI_MCA_coll_tuned_allreduce_algorithm", "ring",
                    "OMPI_COMM_WORLD_LOCAL_SIZE")}[case.mpi.family]
    recorded = case.record(command=case.command(wrapper=["env", f"{variable}={value}",
                                                         f"{nodes}=3"]))
    name = variable.removeprefix("OMPI_MCA_")
    assert f"{name}={value}" in case.info()["cvars"]
    assert all(path.stat().st_size < 4096 for path in case.dir.glob("record/rank-*"))
    replayed = case.replay(command=case.command())
    replayed.expect(f'\n  {name} was "{value}", and is ', "node had 3 of them, and has 2")
    assert len(replayed.remarks) == 3 and replayed.stderr.count(" was \"") == 1, replayed.remarks
    assert_same(recorded, replayed)


def peak(case):
    case.record()
    assert case.info()["pvars"]["pml_ob1_unexpected_msgq_length"] == {"peak": 20, "rank": 1}
    case.mpirr("info", "record").expect("unexpected_msgq_length reached 20, on rank 1",
                                        stream="stdout")


def untouched(case):
    """The program's own use of MPI_T gives what it gives without mpirr."""
    recorded = case.record()
    assert case.mpi.family == "mpich" or "queued 20" in recorded.said[1]
    assert_same(recorded, case.plain())
