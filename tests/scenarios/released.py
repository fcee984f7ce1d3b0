"""The samples in tests/released/, one for each released format."""

import json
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
