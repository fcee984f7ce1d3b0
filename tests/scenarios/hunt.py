"""The hunt finds rare failures, spares correct programs, and claims no more than it has tried."""

import os
import re
import signal

from harness import SOURCE

from .replay import assert_same

STALL = 'echo >"${MPIRR_REAL##*:}"; exec sleep 1000'  # creates the log


def start(case, *options, command=None, **settings):
    """The runs tell each other, and the test, through one real file."""
    log = case.env["MPIRR_REAL"] = case.dir / "log"
    command = [log if word == "log" else word for word in command or case.command()]
    return case.start([case.tool, "hunt", "-o", "record", "--seed", "1", "--json", *options, "--",
                       *command], **settings)


def hunt(case, *options, status=0, **settings):
    job = start(case, *options, **settings).wait(status)
    assert (case.dir / "record").exists() == (status == 1), "only a failing record is kept"
    assert not (case.dir / "record/hunt").exists()
    return job


def logged(case):
    return (case.dir / "log").read_text().split()


def source_line(case, place):
    return (SOURCE / case.entry.program).read_text().splitlines()[int(place.split(":")[-1]) - 1]


def finds(case, outcome="failed", blame="", culprits="1", options=""):
    hangs = ["--hang-timeout", "0.5"] if outcome == "hung" else []
    job = hunt(case, "--runs", 30, *hangs, *([] if blame else ["--narrow", 0]), *options.split(),
               status=1)
    job.expect(r"next: mpirr debug record\n$")
    failure = job.json["failure"]
    assert failure["outcome"] == outcome and failure["confirmed"], failure
    assert case.info()["outcome"] == outcome
    if blame:
        culprit = failure["culprit"]
        assert culprit["certainty"] == "minimal" and culprit["count"] == int(culprits), culprit
        for difference in culprit["differences"]:
            assert re.search(blame, source_line(case, difference["failing"]["place"])), difference
            assert difference["failing"] != difference["passing"]
            if sent_at := difference["failing"]["sent_at"]:
                assert re.search("MPI_(Is)?[Ss]end", source_line(case, sent_at)), difference


def polls(case, blame):
    """Two runs may also differ in harmless polls, which shift all later choices. So how many
    differences the failure takes depends on the machine."""
    failure = hunt(case, "--runs", 30, status=1).json["failure"]
    assert failure["outcome"] == "failed" and failure["confirmed"], failure
    assert failure["culprit"]["certainty"] in ("minimal", "sufficient"), failure
    places = [difference["failing"]["place"] for difference in failure["culprit"]["differences"]]
    assert any(blame in source_line(case, place) for place in places), failure


def threads(case, blame):
    """The culprit is an order of threads. How many holds that takes depends on the machine."""
    case.env["OMP_WAIT_POLICY"] = "passive"
    failure = hunt(case, "--runs", 30, status=1).json["failure"]
    assert failure["outcome"] == "failed" and failure["confirmed"], failure
    held = [difference["held"] for difference in failure["culprit"]["differences"]]
    assert any(re.search(blame, source_line(case, each["place"])) for each in held), failure


def spares(case, matchings=None, options=""):
    """With `matchings`, that many must be all there are."""
    result = hunt(case, "--runs", 12 if matchings else 4, *options.split()).json
    assert result["failure"] is None and result["exhaustive"] == bool(matchings), result
    assert result["matchings"] == int(matchings) if matchings else result["runs"] == 4, result


def exhausts(case, expected):
    """By the program's own account, each matching is run, and none twice."""
    job = hunt(case).expect(rf"every matching has been tried \({len(expected.split())} in all\)")
    assert sorted(logged(case)) == expected.split() and job.json["discarded"] == 0, logged(case)


def polled(case):
    """Plans bring back the number of failed polls, but do not claim to have varied it."""
    job = hunt(case, "--strategy", "directed", "--runs", 5, "--verbose")
    assert job.stderr.count("directed: passed\n") == 4 and not job.json["exhaustive"], job.stderr


def fickle(case):
    """A plan that cannot be followed is let go, or its run discarded. It is never a hang."""
    job = hunt(case, "--strategy", "directed", "--runs", 3, "--hang-timeout", 0.5, "--verbose")
    job.expect("having left the plan", "directed: void", "their races lead to more")
    assert job.json["discarded"] == 1 and not job.json["exhaustive"]


def slow(case):
    hunt(case, "--hang-timeout", 2, "--runs", 1).expect("run 1 was slow, not hung")


def lingering(case):
    """A launcher that never exits after a crash does not stop the hunt."""
    command = ["sh", "-c", '"$@" || exec sleep 1000', "sh", *case.command()]
    job = hunt(case, "--hang-timeout", 1, "--narrow", 0, command=command, status=1)
    assert job.json["failure"]["outcome"] == "failed" and job.json["failure"]["confirmed"]


def check(case):
    """Every run gets the input, and the check gets every run's output."""
    job = hunt(case, "--check", "grep '^1 it is piped$'", stdin=b"it is piped\n", status=1)
    failure = job.json["failure"]
    assert failure["outcome"] == "check" and failure["confirmed"], failure
    difference, = failure["culprit"]["differences"]
    assert (difference["passing"]["sender"], difference["failing"]["sender"]) == (1, 2)
    assert difference["failing"]["indices"] is None
    assert case.replay().stdout == "2 it is piped\n"


def cut_short(case):
    """The job stalls once the failing record is kept, and so in the first run that narrows."""
    stall = f'if [ "$MPIRR_STEER" ] && [ -e "$0" ]; then {STALL}; fi; exec "$@"'
    kept = case.dir / "record/rank-0.mpirr"
    job = start(case, command=["sh", "-c", stall, kept, *case.command()])
    job.wait_until((case.dir / "log").exists, "the first experiment")
    os.kill(job.pid, signal.SIGTERM)
    job.wait(1).expect("the search for the cause was cut short")
    culprit = job.json["failure"]["culprit"]
    assert culprit["certainty"] == "suspected" and "nothing was recorded" not in job.stderr
    assert "MPI_Recv" in source_line(case, culprit["differences"][0]["failing"]["place"]), culprit


def interrupted(case):
    job = start(case, "--runs", 100000)
    job.wait_until((case.dir / "record/hunt/2/record/rank-0.mpirr").exists, "the second run")
    os.kill(job.pid, signal.SIGTERM)
    assert job.wait(128 + signal.SIGTERM).json["failure"] is None
    assert not (case.dir / "record").exists()
    job = start(case, command=["sh", "-c", f"trap '' TERM; {STALL}"])
    job.wait_until((case.dir / "log").exists, "a launcher that will not end")
    os.kill(job.pid, signal.SIGTERM)
    job.wait(128 + signal.SIGTERM)
    hunt(case, "--time", 0.001, status=125).expect("did not end within --time")


def refusals(case):
    hunt(case, "--runs", 0, status=125).expect("at least 1")
    hunt(case, "--strategy", "kaos", status=125).expect("chaos")
    hunt(case, command=["true"], status=125).expect("nothing was recorded")
    hunt(case, "--check", "./no-such-check", status=125).expect("cannot run the check")
    case.record(env={"MPIRR_CHAOS": "7,buffered"}, status=125).expect("MPIRR_CHAOS is '7,buffered'")
    case.record(env={"MPIRR_STEER": "."}, status=125).expect("cannot read the plan")
    (case.dir / "record").mkdir(exist_ok=True)
    (case.dir / "record/mine").touch()
    start(case).wait(125).expect("never overwrites")
    assert os.listdir(case.dir / "record") == ["mine"]


def chaos(case):
    """A run under chaos leaves an ordinary record."""
    assert_same(case.record("--seed", 2, "--unbuffered", "--verify"), case.replay())


def late(case):
    """Chaos alone lets a sender win that is tens of milliseconds late."""
    job = hunt(case, "--strategy", "chaos", "--check", "grep ^1", "--narrow", 0, stdin=b"x\n",
               status=1)
    assert job.json["runs"] <= 30
