"""mpirr pack, and that what mpirr makes is for its owner alone."""

import gzip
import io
import os
import re
import shutil
import signal
import stat
import struct
import tarfile
import zlib
from pathlib import Path

from harness import TESTS, compiler
from harness.folders import fill, snapshot
from .debug import batch
from .files import assert_clean, use_own_tmp

SOURCE = TESTS / "programs/packed.c"
INPUTS = {"small": "1\n", "data/large": "20\n" + "x" * 100000}


def line_of(mark):
    return f"packed.c:{compiler.lines_with('packed.c', mark)[0]}"


def build(case, work, *flags, debug=None):
    """The loader asks for the library by a link, and finds it by a full path."""
    def run(*argv):
        case.run(argv, cwd=work, env=compiler.COMPILERS)
    flags = ["-g", *flags, *(["-gsplit-dwarf"] if debug == "split" else [])]
    (work / "lib").mkdir(exist_ok=True)
    run("gcc", *flags, "-DLIBRARY", "-fPIC", "-c", SOURCE, "-o", "scale.o")
    run("gcc", "-shared", "scale.o", "-o", "lib/libscale.so.1.2")
    run("ln", "-sf", "libscale.so.1.2", "lib/libscale.so")
    run(case.mpi.mpicc, *flags, "-c", SOURCE, "-o", "app.o")
    run(case.mpi.mpicc, "app.o", "-Llib", "-lscale", f"-Wl,-rpath,{work}/lib", "-o", "app",
        f"-Wl,-rpath,{case.mpi.prefix}/lib")
    for name in ("app", "lib/libscale.so.1.2") if debug == "separate" else ():
        run("objcopy", "--only-keep-debug", name, f"{name}.debug")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={name}.debug", name)


def record(case, *options, arguments=(), wrapper=(), status=0, debug=None, **settings):
    """The launcher is in the user's folder too, so that it goes with the rest."""
    use_own_tmp(case)
    work = fill(case.dir / "my work", INPUTS)
    build(case, work, debug=debug)
    command = case.command(*arguments, program="./app", wrapper=wrapper)
    (work / "mpiexec").symlink_to(shutil.which(command[0]))
    proxy = Path(shutil.which(command[0])).resolve().with_name("hydra_pmi_proxy")
    (work / proxy.name).symlink_to(proxy)
    case.record(*options, command=[work / "mpiexec", *command[1:]], dir=case.dir / "record",
                cwd=work, status=status, **settings)
    return work


def pack_and_delete(case, work):
    packed = case.mpirr("pack", "record/", "-o", "the bug.tar.gz")
    shutil.rmtree(work)
    shutil.rmtree(case.dir / "record")
    return packed


def elsewhere(case):
    work = record(case, "--file-budget", "1K")
    packed = pack_and_delete(case, work)
    packed.expect(r"program .*/app\n", r"library .*/libscale.so.1.2\n", r"input .*/small\n",
                  r"input .*/data/large\n", "files of the system and MPI", stream="stdout")
    assert "libmpi" not in packed.stdout and "libc.so" not in packed.stdout
    replayed = case.replay(dir="the bug.tar.gz").expect("launcher is not on this machine")
    assert replayed.stdout == "result 42\n"
    for words in (["info"], ["check"], ["dump"], ["races"], ["messages"], ["report"],
                  ["extract", "--rank", "0"], ["diff", "the bug.tar.gz"]):
        case.mpirr(*words, "the bug.tar.gz")
    assert (case.dir / "the bug-rank-0.solo").exists() and not work.exists()
    assert_clean(case)


def crash(case, debug=None):
    work = record(case, arguments=["crash"], status=None, debug=debug)
    pack_and_delete(case, work)
    places = [line_of("/* the crash */"), line_of("/* the call */")]
    case.mpirr("info", "the bug.tar.gz").expect(*places, stream="stdout")
    case.replay(dir="the bug.tar.gz", status=None).expect(places[0])
    debugged = case.mpirr("debug", "the bug.tar.gz", "--", *batch("continue", "bt"))
    debugged.expect(*places, r"scale \(value=21", stream="stdout")
    assert_clean(case)


def alone(case, debug=None):
    """The pack's program is run if the original has gone, and if another has taken its place."""
    work = record(case, arguments=["crash"], status=None, debug=debug)
    pack_and_delete(case, work)

    def debug_alone(*commands):
        session = case.mpirr("debug", "the bug.tar.gz", "--reverse", "--",
                             *batch("continue", "bt", *commands))
        return session.expect(line_of("/* the crash */"), line_of("/* the call */"),
                              r"scale \(value=21", stream="stdout")

    debug_alone("break read_number", "reverse-continue").expect(r"Breakpoint 1, read_number ",
                                                                stream="stdout")
    work.mkdir()
    shutil.copy(shutil.which("true"), work / "app")
    debug_alone()
    assert_clean(case)


def no_journal(case):
    """As in format 1, only the program says which libraries it needs."""
    work = record(case, "--no-files")
    pack_and_delete(case, work).expect("libscale", "the inputs: the record does not name them",
                                       stream="stdout")
    fill(case.dir, INPUTS)
    assert case.replay(dir="the bug.tar.gz").stdout == "result 42\n"


def tails(case):
    """Under the bare preload nothing seals a crashed rank. The pack does, in a copy."""
    use_own_tmp(case)
    work = fill(case.dir / "my work", INPUTS)
    build(case, work)
    preloaded = ["env", f"LD_PRELOAD={case.librecord}"]
    case.run(case.command("crash", program="./app", wrapper=preloaded), cwd=work, status=None,
             env={"MPIRR_DIR": case.dir / "record"})
    before = snapshot(case.dir / "record")
    case.mpirr("pack", "record")
    assert snapshot(case.dir / "record") == before and (case.dir / "record/rank-1.tail").exists()
    shutil.rmtree(work)
    with tarfile.open(case.dir / "record.tar.gz") as tar:
        assert not [name for name in tar.getnames() if name.endswith(".tail")]
    case.mpirr("check", "record.tar.gz")
    case.replay(dir="record.tar.gz", status=None).expect("as recorded, rank 1 crashed")


def refusals(case):
    work = record(case, "--file-budget", "1K")
    out = fill(case.dir / "out", {"taken": "mine"})
    case.mpirr("pack", "record", "-o", "out/taken", status=125).expect("exists already")
    case.mpirr("pack", "record", "-o", "out/no/such", status=125).expect("cannot write")
    case.run(["sh", "-c", 'ulimit -f 4; exec "$0" pack record -o out/full', case.tool],
             status=125).expect("cannot write out/full: File too large")
    (work / "data/large").write_text("30\n")
    case.mpirr("pack", "record").expect("Left out:\n.*data/large: it has changed", stream="stdout")
    case.replay(dir="record.tar.gz", status=125).expect("data/large has changed")
    case.mpirr("pack", "record.tar.gz", status=125).expect("takes a record's folder")
    build(case, work, "-O2")
    case.mpirr("pack", "record", "-o", "out/a", status=125).expect("no longer the recorded program")
    assert os.listdir(out) == ["taken"] and (out / "taken").read_text() == "mine"


def killed(case):
    """Neither Ctrl-C nor a kill leaves anything behind."""
    record(case)
    case.mpirr("pack", "record")
    session = case.start([case.tool, "debug", "record.tar.gz", "--wait"])
    session.wait_until(lambda: "Ctrl-C ends" in session.stderr, "the replay to start")
    assert list((case.dir / "tmp").glob("mpirr-*scratch*"))
    os.kill(session.pid, signal.SIGKILL)
    session.wait(None)
    assert_clean(case)

    with open(case.dir / "record/stdin", "wb") as endless:
        endless.truncate(32 << 30)
    out = fill(case.dir / "out", {"other": ""})
    packing = case.start([case.tool, "pack", "record", "-o", "out/a"])
    packing.wait_until(lambda: list(out.glob("*/new")), "the archive to be begun")
    os.kill(packing.pid, signal.SIGINT)
    packing.wait(128 + signal.SIGINT)
    (case.dir / "record/stdin").unlink()
    assert os.listdir(out) == ["other"]


def member(name, data=b"", kind=tarfile.REGTYPE, link=""):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.linkname = len(data), kind, link
    return info, data


def archive(*members, head=None):
    head = head or f"format 1\nentries {len(members)}\nbytes {sum(m.size for m, _ in members)}\n"
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for info, data in (member("mpirr-pack", head.encode()), *members):
            tar.addfile(info, io.BytesIO(data))
    return gzip.compress(out.getvalue())


def name_entry(texts):
    rest = struct.pack("<H34x", 40 + len(texts)) + texts
    return struct.pack("<I", zlib.crc32(rest)) + rest


def bad_archives(case):
    use_own_tmp(case)
    outside = fill(case.dir / "outside", {"file": "mine"})
    job = member("record/job", b"x" * 1000)
    sound = archive(job)
    bad = [
        *((archive(member(name)), "no pack has the name") for name in
          (f"{outside}/new", "../new", "record/../../../outside/new", "record/files/..", "home")),
        (archive(member("record/files", kind=tarfile.SYMTYPE, link=str(outside))), "no pack has"),
        *((archive(member("record/job", kind=kind, link=link)), "not a plain file")
          for kind, link in [(tarfile.SYMTYPE, f"{outside}/file"), (tarfile.CHRTYPE, ""),
                             (tarfile.LNKTYPE, f"{outside}/file"), (tarfile.FIFOTYPE, "")]),
        (archive(job, job), "twice"),
        (archive(head="format 1\nentries 1000001\nbytes 0\n"), "the limits are"),
        (archive(head=f"format 1\nentries 1\nbytes {1 << 60}\n"), "the limits are"),
        (archive(job, head="format 1\nentries 1\nbytes 10\n"), "more than it says"),
        (archive(job, head="format 1\nentries 0\nbytes 1000\n"), "more than it says"),
        (archive(job, head="format 1\nentries 2\nbytes 1000\n"), "less than it says"),
        (sound + gzip.compress(bytes(10 << 20)), "more than it says"),
        (archive(head="format 2\n"), "newer mpirr"),
        (archive(head="hello"), "did not make it"),
        (archive(member("names", b"x" * 100)), "names is damaged"),
        (archive(member("names", name_entry(b"/lib/a\0absent\0"))), "names is damaged"),
        (sound[:-20], "cut short"),
        (sound[:-8] + bytes(4) + sound[-4:], "corrupt"),
        (gzip.compress(b"text"), "is no pack"),
    ]
    for data, message in bad:
        (case.dir / "bad.tar.gz").write_bytes(data)
        case.mpirr("info", "bad.tar.gz", status=125).expect(f"cannot unpack.*{message}")
        assert not os.listdir(case.dir / "tmp")
    assert os.listdir(outside) == ["file"] and (outside / "file").read_text() == "mine"


def modes(case):
    before = os.umask(0)
    try:
        work = record(case, wrapper=["sh", "-c", 'umask >umask; exec "$0"'], stdin=b"secret\n")
        assert (work / "umask").read_text() == "0000\n"
        command = case.command(program="./app")
        case.run(case.command(program="./app", wrapper=["env", f"LD_PRELOAD={case.librecord}"]),
                 cwd=work, env={"MPIRR_DIR": case.dir / "bare"})
        case.mpirr("record", "--", *command, cwd=work)
        case.mpirr("races", "record")
        case.mpirr("gather", "record", "-o", "gathered")
        case.mpirr("extract", "record", "--rank", "0", "-o", "one.solo")
        case.mpirr("extract", "record", "--rank", "0-1", "-o", "all")
        case.mpirr("pack", "record")
        case.mpirr("hunt", "-o", case.dir / "hunt", "--runs", "1", "--check", "false", "--",
                   *command, cwd=work, status=None)
    finally:
        os.umask(before)
    assert (case.dir / "record/stdin").exists() and (case.dir / "record/trace").exists()
    for name in ("record", "bare", "my work/mpirr-1", "gathered", "one.solo", "all", "hunt",
                 "record.tar.gz"):
        for path in (case.dir / name, *(case.dir / name).rglob("*")):
            if not path.is_symlink():
                mode = stat.S_IMODE(path.stat().st_mode)
                assert mode == (0o700 if path.is_dir() else 0o600), f"{path} has mode {mode:o}"


def report(case):
    script = 'echo "$OMP_PLANTED"; cat small; INLINE="a planted-1" exec "$0"'
    use_own_tmp(case)
    work = fill(case.dir / "my work", INPUTS | {"small": "1 planted-2\n"})
    build(case, work)
    command = case.command(program="./app", wrapper=["env", "TOKEN=planted-3", "sh", "-c", script])
    command[1:1] = (["-genv", "KEY", "planted-4"] if "mpich" in case.mpi.name else
                    ["-x", "KEY=planted-4"])
    recorded = case.record(command=command, dir=case.dir / "record", cwd=work,
                           stdin=b"planted-5\n", env={"OMP_PLANTED": "planted-6"})
    assert "planted-2" in recorded.stdout and "planted-6" in recorded.stdout
    case.mpirr("report", "record", "-o", "page.html")
    page = (case.dir / "page.html").read_text()
    assert "TOKEN=..." in page and not re.findall(r"planted-\d|result 42", page)
