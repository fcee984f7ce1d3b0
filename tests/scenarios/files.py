"""A replay reads what the run read, and changes none of the user's files."""

import os
import shutil
import signal
import sys
from contextlib import contextmanager

from harness import TESTS, processes
from harness.folders import contents, fill, snapshot

from .replay import assert_faithful, assert_same, lines

INPUTS = {"state": "100\n", "in put/rate": "25\n", "in put/unused": "", "log": "1\n", "stale": "x"}
RESULTS = {"state": b"125\n", "state.old": b"100\n", "log": b"1\n100\n", "results": None,
           "results/final": b"100\n"}


def use_own_tmp(case):
    (case.dir / "tmp").mkdir()
    case.env["TMPDIR"] = case.dir / "tmp"


def make_work(case, files=None):
    """The user's folder. Private trees go to a folder of the test's."""
    use_own_tmp(case)
    work = fill(case.dir / "my work", files or INPUTS)
    (work / "link").symlink_to("in put/rate")
    return work


def record(case, work, *options, **settings):
    return case.record(*options, dir=case.dir / "record", cwd=work, **settings)


def trees(case):
    return list((case.dir / "tmp").glob("mpirr-*"))


def assert_clean(case):
    processes.wait_until(lambda: not trees(case), "the private tree to be removed")


@contextmanager
def untouched(case, work):
    before = snapshot(work)
    yield
    assert snapshot(work) == before
    assert_clean(case)


def assert_same_rank(recorded, alone, rank=0):
    assert alone.said == {rank: recorded.said[rank]}


def restart(case):
    """The run overwrites what it read, so a second one gives something else."""
    work = make_work(case)
    recorded = record(case, work)
    assert "0: from step 100, by 25" in lines(recorded)
    with untouched(case, work):
        assert_faithful(recorded, case.replay("--outputs", "out put/"))
        assert contents(case.dir / "out put") == RESULTS
        case.replay("--outputs", "out put", status=125).expect("out put is not an empty folder")
        assert contents(case.dir / "out put") == RESULTS
        case.mpirr("races", "record", patience=1)
        case.mpirr("extract", "record", "--rank", 0, "-o", "solo")
        assert_same_rank(recorded, case.replay("--outputs", "alone", dir="solo"))
        assert contents(case.dir / "alone") == RESULTS
        case.mpirr("debug", "record", "--", "-batch", "-ex", "continue")
    copy = shutil.copytree(work, case.dir / "copy", symlinks=True)
    with untouched(case, work), untouched(case, copy):
        assert_same(recorded, case.replay("-C", copy, "--outputs", "second"))
    assert contents(case.dir / "second") == RESULTS

    shutil.rmtree(work)
    (case.dir / "record").rename(case.dir / "moved")
    assert_faithful(recorded, case.replay("--outputs", "third", dir="moved"))
    assert contents(case.dir / "third") == RESULTS and not work.exists()
    shutil.rmtree(case.dir / "moved")
    assert_same_rank(recorded, case.replay(dir="solo"))


def described(case):
    """info lists the files, and check and replay notice when the record has lost one."""
    work = make_work(case)
    record(case, work)
    found = {os.path.relpath(item.pop("path"), work): {key for key in item if item[key] is True}
             for item in case.info()["paths"]}
    assert found == {"state": {"read", "kept", "written"}, "in put/rate": {"read", "kept"},
                     "log": {"read", "kept", "written"}, "stale": {"removed"},
                     **dict.fromkeys(["state.old", "results", "results/final"], {"written"})}
    case.mpirr("info", "record").expect(r"state: read, kept \(4 bytes\), written",
                                        r"3 read, 3 kept \(9 bytes\)", stream="stdout")
    case.mpirr("check", "record")
    files = case.dir / "record/files"
    copy, = (path for path in files.iterdir() if path.read_bytes() == b"25\n")
    copy.write_text("26\n")
    case.mpirr("check", "record", status=1).expect("in put/rate, is missing or", stream="stdout")
    case.replay(status=125).expect("in put/rate, is missing or corrupt")
    copy.write_text("25\n")
    journal, = files.glob("journal-*")
    for damage in lambda: os.truncate(journal, 100), journal.unlink, lambda: shutil.rmtree(files):
        damage()
        case.mpirr("check", "record", status=1).expect("record/files", stream="stdout")
        case.replay(status=125).expect("record/files", "record is damaged")


def in_place(case):
    work = make_work(case)
    record(case, work)
    shutil.rmtree(work / "results")
    fill(work, {"stale": ""})
    assert "0: from step 125, by 25" in lines(case.replay("--in-place", status=None))
    assert (work / "state").read_text() == "150\n"
    case.replay("--in-place", "--outputs", "out", status=125).expect("cannot be used together")


def no_files(case):
    """Nothing is kept, and a replay still changes nothing."""
    work = make_work(case)
    record(case, work, "--no-files")
    assert not (case.dir / "record/files").exists()
    shutil.rmtree(work / "results")
    fill(work, {"stale": ""})
    with untouched(case, work):
        assert "0: from step 125, by 25" in lines(case.replay(status=None))


def questions(case):
    work = make_work(case)
    recorded = record(case, work)
    assert {"0: link to in put/rate; absent -2 -1", "1: MPI read 100"} <= set(lines(recorded))
    (work / "link").unlink()
    (work / "in put/unused").unlink()
    fill(work, {"link": "9\n", "absent": "3\n", "in put/new": "", "in put/rate": "333\n"})
    with untouched(case, work):
        replayed = case.replay("--outputs", "out")
    assert_same(recorded, replayed)
    replayed.expect("in put/rate has changed since the run; the replay reads what the run read")
    assert (case.dir / "out/state").read_text() == (work / "state").read_text() == "780\n"


def stop_file(case):
    work = make_work(case)
    job = case.start_record(dir=case.dir / "record", cwd=work)
    job.wait_until(lambda: "started" in job.said.get(0, []), "the loop")
    fill(work, {"order": "42\n"})
    (work / "order").rename(work / "STOP")
    assert "order 42" in job.wait().said[1][-1]
    with untouched(case, work):
        assert_faithful(job, case.replay())


def race(case):
    work = make_work(case)
    other = shutil.copytree(work, case.dir / "other")
    recorded = record(case, work)
    plain = case.plain(cwd=other)
    assert [line for line in lines(recorded) if "race" in line] == \
        ["0: race: leads 1, note 40", "1: race: leads 0, note 40"]
    assert "0: race: leads 0, note 41" in lines(plain)
    with untouched(case, work):
        assert_faithful(recorded, case.replay("--outputs", "out"))
    assert contents(case.dir / "out/meeting") == contents(work / "meeting")
    shutil.rmtree(work / "meeting")
    case.mpirr("extract", "record", "--rank", 1, "-o", "solo", patience=1)
    assert_same_rank(recorded, case.replay(dir="solo"), 1)


def same_again(case):
    """The program changes its own inputs."""
    work = make_work(case)
    recorded = record(case, work)
    with untouched(case, work):
        assert_faithful(recorded, case.replay("--outputs", "out"))
    assert (case.dir / "out/state").read_text() == (work / "state").read_text() != INPUTS["state"]


def script(case):
    """A wrapper's files count too, and so does the wrapper."""
    work = make_work(case, INPUTS | {"a.part": "4", "b.part": "2\n", "run.sh": """#!/bin/sh -e
test ! -e done
cat *.part >state
mkdir scratch && cd scratch && cp -r ../state ../stale '../in put' .
"$@"
cp state ../done && cd .. && rm -r scratch a.part
"""})
    (work / "run.sh").chmod(0o755)
    recorded = record(case, work, command=["./run.sh", *case.command()])
    assert (work / "done").read_text() == "67\n"
    fill(work, {"0.part": "9"})
    (work / "run.sh").unlink()
    with untouched(case, work):
        assert_faithful(recorded, case.replay("--outputs", "out"))
    assert contents(case.dir / "out") == {"state": b"42\n", "done": b"67\n"}


def static_child(case):
    """It takes no preload, so its write can only be refused."""
    work = make_work(case)
    text = '#include <stdio.h>\nint main(){return !fopen("log","w");}'
    source = fill(case.dir, {"static.c": text})
    case.run(["cc", "-static", "-o", "static", source / "static.c"])
    command = ["sh", "-c", f'"{case.dir}/static"; exec "$@"', "sh", *case.command()]
    record(case, work, command=command)
    fill(work, {"log": "precious"})
    with untouched(case, work):
        case.replay(status=125).expect("cannot be redirected, and was stopped")


def await_watcher():
    """Without the command, the tree's watcher tidies the outputs just after the job's end."""
    processes.wait_until(lambda: not processes.alive(), "the watcher")


def bare(case):
    work = make_work(case)
    settings = {"MPIRR_DIR": "../record", "LD_PRELOAD": case.librecord}
    recorded = case.plain(cwd=work, env=settings)
    with untouched(case, work), untouched(case, case.dir / "record"):
        again = case.plain(cwd=case.dir / "tmp", env=settings, status=None)
        again.expect("a record is never overwritten")
        settings |= {"LD_PRELOAD": case.libreplay, "MPIRR_OUTPUTS": "../out"}
        assert_same(recorded, case.plain(cwd=work, env=settings))
        await_watcher()
        assert contents(case.dir / "out") == RESULTS
        case.plain(cwd=work, env=settings, status=125).expect("out is not an empty folder")

        # Only the ranks have the preload, and must still share one tree.
        settings["MPIRR_OUTPUTS"] = "../second"
        wrapper = ["env", *(f"{name}={value}" for name, value in settings.items())]
        assert_same(recorded, case.plain(case.command(wrapper=wrapper), cwd=work))
        await_watcher()
        assert contents(case.dir / "second") == RESULTS


def killed(case):
    work = make_work(case)
    script = 'echo >log; "$@"; sleep ${NAP:-0}'
    record(case, work, command=["sh", "-c", script, "sh", *case.command()])
    with untouched(case, work):
        job = case.start([case.tool, "replay", "record"], env={"NAP": 600})
        job.wait_until(lambda: job.said, "the ranks")
        assert trees(case)
        os.kill(job.pid, signal.SIGKILL)
        job.wait(None)


def late(case):
    """A process that starts once its command has been killed makes no tree, and writes nothing."""
    work = make_work(case)
    record(case, work)
    gone = case.dir / "tmp/mpirr-gone"
    settings = [f"MPIRR_TREE={gone}", f"MPIRR_BOARD={gone}/board", f"MPIRR_DIR={case.dir}/record",
                f"LD_PRELOAD={case.libreplay}"]
    with untouched(case, work):
        case.run(["env", *settings, "sh", "-c", "echo >late"], cwd=work, status=125).expect(
            "private files .* are gone")


def budget(case):
    """What the run overwrites takes the place of what it only reads."""
    padding = " " * 300000
    work = make_work(case, {"table": f"1\n{padding}", "state": f"2\n{padding}", "small": "3\n"})
    recorded = record(case, work, "--file-budget", "400K",
                      command=case.command("inputs", "small", "table", "state"))
    recorded.expect(r"1 input is not kept.*\n.*my work/table \(293")
    kept = (case.dir / "record/files").iterdir()
    copies = [path for path in kept if path.stat().st_size > 300000]
    assert [path.read_text()[0] for path in copies] == ["2"]
    with untouched(case, work):
        assert_faithful(recorded, case.replay())
    fill(work, {"table": f"7\n{padding}"})
    case.replay(status=125).expect("my work/table has changed since the run read it")
    (work / "table").unlink()
    case.replay(status=125).expect("my work/table has gone since the run read it")


def once(case):
    """One copy serves all ranks, and secrets are not copied."""
    work = make_work(case, {"table": "123456\n", ".ssh/id": "654321\n", ".env": "654321\n"})
    record(case, work, command=case.command("inputs", "table", "./table", ".ssh/id", ".env"))
    kept = list(contents(case.dir / "record/files").values())
    assert kept.count(b"123456\n") == 1 and b"654321\n" not in kept


def software(case):
    """Data is kept though its path is like software's, and software that has changed is named."""
    work = make_work(case, {"lib/python/data": "1\n", "env/lib/python3.12/data": "2\n"})
    (case.dir / "lib").mkdir()
    work = work.rename(case.dir / "lib/python_runs")
    packages = fill(case.dir / "site-packages", {"table": "3\n", "state": "4\n", "m.py": ""})
    data = ["lib/python/data", "env/lib/python3.12/data"]
    script = f'p="{packages}"; cat "$p/table"; test -f "$p/m.py"; "$@"; echo 55 >"$p/state"'
    recorded = record(case, work, command=["sh", "-c", script, "sh",
                                           *case.command("inputs", *data, packages / "state")])
    fill(work, dict.fromkeys(data, "66\n"))
    with untouched(case, packages):
        replayed = case.replay()
    assert_same(recorded, replayed)
    assert "may differ" not in replayed.stderr
    fill(packages, {"table": "77\n", "m.py": "x = 1"})
    case.replay().expect("site-packages/table, which has changed", "m.py, which has changed",
                         "may differ, because software")


def cleaned(case):
    """A job that removes its own record, or part of it, is not said to be ready for a replay."""
    work = make_work(case)
    for name, script, status in (("part", 'cat state; rm -r part/files; cat log; "$@"', 0),
                                 ("all", 'rm -rf ./*; "$@"', 125)):
        job = case.mpirr("record", "-o", name, "--", "sh", "-c", script, "sh", *case.command(),
                         cwd=work, status=status)
        job.expect("the record is lost")
        assert "mpirr replay" not in job.stderr


def renamed(case):
    """What is read after its folder has been renamed is put back where it was at the start."""
    work = make_work(case, {"d/one": "1\n", "d/sub/two": "2\n", "d/asked": "3\n", "old/one": "00\n",
                            "e/four": "4\n"})
    script = """test -f d/asked; rm -r old; mv d old; mkdir d d/sub; mv e f; mv f g
        cat old/one old/sub/two old/asked g/four >d/one; echo new >d/new; test ! -e old/new
        "$@"; rm old/one old/sub/two; rm -r g"""
    recorded = record(case, work, command=["sh", "-ec", script, "sh", *case.command()])
    with untouched(case, work):
        assert_faithful(recorded, case.replay("--outputs", "out"))
    assert (case.dir / "out/d/one").read_text() == "1\n2\n3\n4\n"


def unwritten(case):
    """Fortran opens an input for reading and writing, which does not make it a result."""
    work = make_work(case)
    script = 'cat <>state; echo 2 1<>log; "$@"'
    recorded = record(case, work, command=["sh", "-c", script, "sh", *case.command()])
    assert [item["path"] for item in case.info()["paths"] if item["written"]] == [str(work / "log")]
    assert_faithful(recorded, case.replay("--outputs", "out"))
    assert contents(case.dir / "out") == {"log": b"2\n"}


def hunt(case):
    """Each run starts from the same files, and the check sees what that run wrote."""
    work = make_work(case)
    with untouched(case, work):
        case.mpirr("hunt", "-o", case.dir / "found", "--runs", 3,
                   "--check", "grep -x 125 state && rm log",
                   "--", *case.command(), cwd=work)
        case.mpirr("hunt", "-o", case.dir / "found", "--check", "test ! -e results/final", "--",
                   *case.command(), cwd=work, status=1)


def overlay(case, seeds):
    """Random operations give the same results in a private tree as on real files."""
    (case.dir / "tmp").mkdir()
    program = [sys.executable, "-B", TESTS / "programs/fileops.py"]
    private = {"LD_PRELOAD": case.libreplay, "MPIRR_DIR": "none", "TMPDIR": case.dir / "tmp"}
    for seed in range(int(seeds)):
        work = case.dir / f"work-{seed}/top/top/top"
        work.mkdir(parents=True)
        case.run([*program, seed, 150], cwd=work)
        with untouched(case, case.dir / f"work-{seed}"):
            inside = case.run([*program, 1000 + seed, 600], cwd=work, env=private)
        assert inside.stdout == case.run([*program, 1000 + seed, 600], cwd=work).stdout
