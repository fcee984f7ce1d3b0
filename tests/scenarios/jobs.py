"""A script may run several MPI jobs in a row: each is recorded, and each replays."""

import os
import shlex
import shutil
import signal

from harness.folders import contents

from . import files


def script(case, *steps):
    """Runs the steps in order. One that is a list is a job, which gets a STEER_DIR of its own."""
    lines = []
    for number, step in enumerate(steps, 1):
        if not isinstance(step, str):
            folder = f'"$STEER_DIR/step-{number}"'
            step = f"mkdir {folder}; STEER_DIR={folder} {shlex.join(map(str, step))}"
        lines.append(step)
    return ["sh", "-c", "\n".join(lines)]


def said(job):
    return {str(path.relative_to(job.folder)): path.read_text()
            for path in job.folder.glob("step-*/said.*")}


def opposite(command):
    """The job with its races decided the other way."""
    return ["sh", "-c", 'STEER_TIMING=$((1 - STEER_TIMING)) exec "$@"', "sh", *command]


def in_a_row(case):
    command = script(case, case.command(), opposite(case.command()), case.command(ranks=4),
                     "echo all done")
    recorded = case.record(command=command).expect("recorded 3 MPI jobs")
    lines = said(recorded)
    assert lines["step-1/said.0"] != lines["step-2/said.0"] and recorded.stdout == "all done\n"
    replayed = case.replay().expect("job 1 of 3: replayed", "job 3 of 3: replayed record: 4 ranks")
    assert said(replayed) == lines and replayed.stdout == "all done\n"
    info = case.info()
    assert (info["job"], [job["size"] for job in info["jobs"]]) == (3, [3, 3, 4])
    assert case.mpirr("check", "record", "--json").json["whole_ranks"] == 10


def handed_files(case):
    """The second job restarts from what the first wrote."""
    work = files.make_work(case)
    command = script(case, case.command(), "rm -r results; touch stale", case.command())
    recorded = case.record(command=command, dir="../record", cwd=work)
    results = contents(work)
    lines = said(recorded)
    assert lines["step-1/said.0"] != lines["step-3/said.0"]
    with files.untouched(case, work):
        assert said(case.replay("--outputs", "out")) == lines
        alone = case.replay(dir="../record/job-2", command=case.command(), cwd=work)
        assert alone.said[0] == lines["step-3/said.0"].splitlines()
    assert contents(case.dir / "out")["state"] == results["state"]


def earlier_failure(case):
    sound = case.command("argument", program=case.compile("simple.c"))
    command = script(case, sound, case.command(), 'echo "status $?" >&2', sound, "echo all done")
    recorded = case.record(command=command).expect("job 2 of 3: rank . crashed", "status [1-9]")
    info = case.info()
    assert (info["job"], info["outcome"]) == (2, "failed")
    assert [job["outcome"] for job in info["jobs"]] == ["finished", "failed", "finished"]
    replayed = case.replay().expect(f"job 2 of 3: as recorded, rank {info['first_failed']} crashed")
    assert said(replayed) == said(recorded) and replayed.stdout.endswith("all done\n")
    assert "all done" not in case.replay(dir="record/job-2", status=139).stdout
    case.mpirr("extract", "record", "-o", "solo", patience=10)
    case.replay(dir="solo", status=139)


def last_hangs(case):
    sound = case.command("argument", program=case.compile("simple.c"))
    command = script(case, sound, case.command())
    recorded = case.record("--hang-timeout", 1, command=command, status=124)
    assert [job["outcome"] for job in case.info()["jobs"]] == ["finished", "hung"]
    assert said(case.replay(status=124)) == said(recorded)


def outlived(case, by):
    """The script survives the signal that ends its first job, and runs a second."""
    brief = [case.compile("other_files.c"), "true"]
    last = "exit 7" if by == "timeout" else "exit 0"
    command = script(case, "trap : TERM INT", case.command(), brief, last)
    if by == "timeout":
        recorded = case.record("--hang-timeout", 1, command=command, status=124)
        recorded.expect("job 1 of 2: the job hung in a deadlock")
        case.replay(dir="record/job-2").expect("job 2 of 2: replayed")
    else:
        recorded = case.start_record(command=command)
        recorded.wait_until(lambda: "cycle" in case.mpirr("info", "record", status=None).stdout,
                            "the deadlock")
        os.killpg(recorded.pid, signal.SIGINT)
        recorded.wait(130)
    info = case.info()
    assert (info["job"], info["first_failed"]) == (1, None)
    assert info["jobs"][1]["outcome"] == "finished"
    replayed = case.replay(status=124 if info["outcome"] == "hung" else 130).expect("job 1 of 2")
    assert said(replayed).items() < said(recorded).items() and "job 2 of" not in replayed.stderr


def named_in_tools(case):
    command = script(case, case.command(), opposite(case.command()), "echo all done")
    lines = said(case.record("--tail-dir", "tails", command=command))
    assert not list((case.dir / "tails").iterdir())
    for number in 1, 2:
        name, line = f"record/job-{number}", lines[f"step-{number}/said.0"]
        order = [item["source"] for item in case.dump(dir=name, event="receive")]
        assert line == f"race once: {order[0]} {order[1]}\n"
        case.mpirr("extract", name, "-r", 0, "-o", f"solo-{number}", timing=1, patience=10)
        assert case.replay(dir=f"solo-{number}").said[0] == [line.strip()]
        case.mpirr("races", name, status=None, timing=1, patience=10).expect("to trace it")
    assert len(list(case.dir.glob("record/**/trace/index"))) == 2
    case.mpirr("debug", "record", "-r", 0, "--", "-batch", "-ex", "break MPI_Finalize", "-ex",
               "continue", "-ex", "shell cat $STEER_DIR/step-2/said.0", timing=1,
               patience=10).expect(lines["step-2/said.0"], stream="stdout")
    case.mpirr("pack", "record", "-o", "record.tar.gz")
    assert said(case.replay(dir="record.tar.gz")) == lines
    assert case.info("record.tar.gz/job-1")["job"] == 1
    case.mpirr("info", "record/job-3", status=125).expect("has no job 3")
    case.mpirr("hunt", "--runs", 2, "--", "sh", "-c", '"$@"; "$@"', "sh", *case.command(),
               patience=10, status=125).expect("ran 2 MPI jobs")


def preload_dropped(case):
    """The first job lacks the preload, and is no part of the record. The second gets it back."""
    drop = ["sh", "-c", 'exec env -u LD_PRELOAD OLD="$LD_PRELOAD" "$@"', "sh"]
    restore = ["sh", "-c", 'LD_PRELOAD=$OLD${LD_PRELOAD:+:$LD_PRELOAD} exec "$@"', "sh"]
    patient = ["env", "-u", "STEER_PATIENCE"]  # Nothing forces this job, so its gates must hold.
    command = script(case, case.command(wrapper=patient + drop),
                     case.command(wrapper=drop + restore))
    recorded = said(case.record(command=command).expect("recorded 3 ranks"))
    replayed = said(case.replay())
    assert replayed["step-2/said.0"] == recorded["step-2/said.0"] != replayed["step-1/said.0"]


def other_script(case):
    job = case.command()
    case.record(command=script(case, job, job))
    case.replay(command=script(case, job), status=125).expect("job 2 of 2")
    case.replay(command=script(case, job, job, job), status=125).expect("started another")
    strayed = case.replay(command=script(case, case.command("window"), job), status=125)
    strayed.expect("job 1 of 2: rank . left the record")
    bare = case.plain(env={"LD_PRELOAD": case.libreplay, "MPIRR_DIR": "record"}, status=None)
    assert not bare.expect("several MPI jobs").said


def damaged(case):
    case.record(command=script(case, *[case.command()] * 3))
    case.mpirr("gather", "record", "-o", "copy").expect("gathered 9 of 9")
    (case.dir / "copy/job-987654").mkdir()
    assert case.mpirr("check", "copy", "--json").json["jobs"] == 3
    shutil.copy(case.dir / "record/rank-1.mpirr", case.dir / "copy/job-2")
    case.mpirr("check", "copy", status=1).expect("job-2/rank-1.mpirr is mixed up", stream="stdout")
    assert not said(case.replay(dir="copy", status=125))
    shutil.rmtree(case.dir / "record/job-3")
    case.mpirr("check", "record", status=1).expect("job-3 is missing", stream="stdout")
    case.mpirr("check", "record/job-2")


AWAIT_SECOND = "touch begun; until [ -e ended ]; do sleep 0.05; done"


def overlapping(case, first, second):
    """The second job runs while the first, which must run AWAIT_SECOND, waits for it."""
    return script(case, shlex.join(map(str, first)) + " &",
                  "until [ -e begun ]; do sleep 0.05; done", second, "touch ended; wait")


def of_one(case):
    """As when the ranks of one launch do not find each other."""
    command = overlapping(case, case.command(AWAIT_SECOND), case.command("true"))
    command[-1] += "\n" + shlex.join(map(str, case.command("true")))
    case.record(command=command).expect("INCOMPLETE", "meant to be one job", "next: mpirr check")


def name_taken(case):
    """Each earlier job stands still between creating its file and describing itself in it."""
    job = case.command("true")
    command = script(case, job, "mv record/rank-0.mpirr first", ": > record/rank-0.mpirr", job,
                     "mv record/job-2/rank-0.mpirr second", ": > record/job-2/rank-0.mpirr", job,
                     "cat first > record/rank-0.mpirr; cat second > record/job-2/rank-0.mpirr")
    recorded = case.record(command=command).expect("job-2/rank-0.mpirr .* another MPI job",
                                                   "and 1 more job,")
    assert "NOT RECORDED" not in recorded.stderr
    case.mpirr("check", "record/job-1")


def at_once(case):
    """Both jobs finish, and the record says why it cannot be replayed."""
    first = ["env", f"TRAFFIC_COMMAND={AWAIT_SECOND}", *case.command()]
    command = overlapping(case, first, case.command())
    recorded = case.record(command=command).expect("INCOMPLETE", "another MPI job was running")
    assert len(recorded.said[0]) == len(said(recorded)["step-3/said.0"].splitlines()) == 10
    assert "meant to be one job" not in recorded.stderr
    case.mpirr("check", "record", status=1)
    case.replay(status=125)
