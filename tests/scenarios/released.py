"""The samples in tests/released/, one for each released format."""

import ctypes.util
import json
import platform
import shutil

from harness import TESTS


def unpack(case, sample):
    shutil.unpack_archive(TESTS / "released" / f"{sample}.tar.gz", case.dir)


def printed(case, name):
    return (case.dir / f"{name}.out").read_text()


def records(case, sample):
    unpack(case, sample)
    for name, arguments, outcome in (("finished", [], "finished"), ("crashed", ["x"], "failed")):
        case.mpirr("check", name)
        assert case.info(name)["outcome"] == outcome

        # Later releases may add keys.
        then = [json.loads(line) for line in (case.dir / f"{name}.jsonl").open()]
        now = case.dump("--to", "200", dir=name)
        assert len(now) == len(then) and all(a.items() <= b.items() for a, b in zip(then, now))

        replayed = case.replay(dir=name, command=case.command(*arguments), status=None)
        assert replayed.status != 125 and bool(replayed.status) == (outcome == "failed")
        assert replayed.stdout.startswith(printed(case, name))


def extract(case, sample):
    unpack(case, sample)
    case.mpirr("check", "finished.solo")
    alone = case.replay(dir="finished.solo", command=[case.compile()])
    assert alone.stdout == printed(case, "finished")


def pack(case, sample):
    """The packed program is for Debian's MPICH on x86-64."""
    unpack(case, sample)
    shutil.rmtree(case.dir / "finished")
    case.mpirr("check", "finished.tar.gz")
    is_runnable = platform.machine() == "x86_64" and ctypes.util.find_library("mpich")
    replayed = case.replay(dir="finished.tar.gz", command=None if is_runnable else case.command())
    assert replayed.stdout == printed(case, "finished")
