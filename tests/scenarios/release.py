"""What is installed besides the command: libraries, man pages, completion and recipes."""

import json
import re
import shlex
import shutil
from collections import Counter

from harness import SOURCE, Skip

from .command import subcommands
from .replay import assert_faithful
from .table import CALLS

OK, MISSING, NOT_RECORD, CUT = 0, 1, 3, 5
LIBC = r"lib(c|dl|pthread|rt)\.so|ld-linux"

# What is interposed, and is neither MPI's nor libc's.
OTHERS = {"__gmon_start__", "ucp_worker_progress", "_ZNSt13random_device9_M_getvalEv",
          "__cxa_guard_acquire", "__cxa_guard_release", "__cxa_guard_abort"}
# A preload is stripped, so what gdb must find in it has to be exported.
FOR_GDB = {"libreplay.so": {"mpirr_python_frames"},
           "libsolo.so": {"mpirr_python_frames", "mpirr_solo_calls", "mpirr_solo_position",
                          "mpirr_solo_stop"}}
# Older versions of glibc lack these.
RECENT = re.compile(r"arc4random|\w+_clock\w+")


def exported(case, path):
    lines = case.run(["nm", "--dynamic", "--defined-only", path]).stdout.splitlines()
    return {line.split()[2].split("@")[0] for line in lines if line.split()[1] != "A"}


def assert_needs_little(case, path):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", case.run(["readelf", "--dynamic", path]).stdout)
    assert needed and all(re.match(rf"libz\.so|{LIBC}", name) for name in needed), (path, needed)


def exports(case):
    """A preload's names take the place of the program's, and its libraries join the program's."""
    libc = exported(case, case.run(["cc", "-print-file-name=libc.so.6"]).stdout.strip())
    mpi = {name for name, _, _ in CALLS} | {"MPI_Wtime"}
    taps = case.build / "libreplay/libtaps.so"
    assert_needs_little(case, taps)
    assert {name for name in exported(case, taps) - libc
            if name.removeprefix("P") not in {"MPI_Pack", "MPI_Unpack"}} == {"mpirr_taps"}
    preloads = list(set(case.build.glob("lib*/lib*.so")) - {taps})
    assert case.librecord in preloads and case.libreplay in preloads
    for path in preloads:
        assert_needs_little(case, path)
        names = exported(case, path)
        assert {"MPI_Recv", "PMPI_Recv"} <= names
        own = {name for name in names - libc - OTHERS
               if not RECENT.match(name) and name.removeprefix("P") not in mpi}
        assert own == FOR_GDB.get(path.name, set()), f"{path.name} exports {sorted(own)}"

    library = case.build / "libmpirr/libmpirr.so.1"
    assert_needs_little(case, library)
    header = (SOURCE / "include/mpirr/reader.h").read_text()
    declared = set(re.findall(r"\b(mpirr_\w+)\(", header))
    assert exported(case, library) == declared
    manual = (SOURCE / "docs/api.md").read_text()
    for name in declared | set(re.findall(r"\bMPIRR_FIELD_\w+", header)):
        assert name in manual, f"docs/api.md lacks {name}"


def install(case):
    """Returns the prefix, which has been moved since it was installed."""
    case.run(["make", "-C", case.build, "install", f"DESTDIR={case.dir}/root"])
    tool, = case.dir.glob("root/**/bin/mpirr")
    prefix = tool.parent.parent.rename(case.dir / "moved prefix")
    case.tool = prefix / "bin/mpirr"
    return prefix


def moved(case):
    prefix = install(case)
    recorded = case.record(command=["sh", "-c", 'echo "$LD_LIBRARY_PATH"; "$@"', "sh",
                                    *case.command()])
    assert recorded.stdout.startswith(str(prefix))
    assert_faithful(recorded, case.replay())


def build_reader(case, prefix, source, *flags):
    description, = prefix.glob("**/mpirr.pc")
    libdir = description.parent.parent
    found = case.run(["pkg-config", "--cflags", "--libs", "mpirr",
                      f"--define-variable=libdir={libdir}",
                      f"--define-variable=includedir={prefix}/include"],
                     env={"PKG_CONFIG_PATH": description.parent}).stdout
    program = case.dir / (SOURCE / source).stem
    case.run(["cc", "-Wall", "-Wextra", "-Werror", "-pedantic", *flags, *case.sanitizer_flags,
              SOURCE / source, *shlex.split(found), f"-Wl,-rpath,{libdir}", "-o", program])
    return program


def as_the_api_gives(item):
    def known(*keys):
        return next((item[key] for key in keys if item.get(key) is not None), -1)
    message = [known("source", "destination"), known("world_source", "world_destination"),
               known("tag"), known("message_id"), known("bytes"), item.get("any_source", 0),
               item.get("any_tag", 0), known("posting")] if "message_id" in item else [-1] * 8
    return [item["event"], item.get("call", ""), item.get("comm", "").replace("unknown", ""),
            item["position"], 0, item.get("failed_polls", 0), item.get("more", 0), *message, -1]


def api(case):
    """Programs that are built against the installed files read what `mpirr dump` does."""
    prefix = install(case)
    fields = build_reader(case, prefix, "tests/programs/fields.c", "-std=c99")
    traffic = build_reader(case, prefix, "examples/reader/traffic.c", "-std=c99")

    def read(*arguments):
        job = case.run([fields, *arguments])
        assert not job.stderr
        return [json.loads(line) for line in job.stdout.splitlines()]
    assert read()[0]["status"] == MISSING and read("root")[0]["status"] == NOT_RECORD

    case.record()
    events = case.dump()
    record, *ranks, beyond = read()
    version = case.mpirr("--version").stdout.split()[1]
    assert record == {"version": version, "status": OK, "arg": ["-n", ""]}
    assert beyond == {"events": [], "status": MISSING, "ending": [0, 0], "rank": ""}
    assert ranks == [{"events": [as_the_api_gives(item) for item in events if item["rank"] == rank],
                      "status": OK, "ending": [1, 0], "rank": str(rank)}
                     for rank in range(case.ranks)]

    pairs = Counter((item["rank"], item["world_source"]) for item in events
                    if item["event"] == "receive")
    assert len(pairs) > 1
    assert re.findall(r"(\d+) -> (\d+): (\d+)", case.run([traffic, "record/"]).stdout) == \
        [(str(source), str(rank), str(count)) for (rank, source), count in sorted(pairs.items())]

    path = case.dir / "record/rank-0.mpirr"
    path.write_bytes(path.read_bytes()[:-1])
    (case.dir / "record/rank-1.mpirr").unlink()
    _, cut, missing, *_ = read("record")
    assert (cut["status"], cut["events"]) == (CUT, ranks[0]["events"])
    assert (missing["status"], missing["events"]) == (MISSING, [])
    case.run([traffic], status=1).expect("rank-0.mpirr is cut short", "rank-1.mpirr is missing")


def man_pages(case):
    """groff has no complaint, and shows every word of each page."""
    if not shutil.which("groff"):
        raise Skip("groff is missing")
    names = subcommands(case)
    for name, source in [("mpirr", "mpirr"), *((f"mpirr-{n}", f"commands/{n}") for n in names)]:
        # A build from the tarball makes no pages of its own.
        page = next(path for top in (case.build, SOURCE) for path in top.glob(f"man/{name}.1"))
        job = case.run(["groff", "-k", "-t", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", page])
        assert not job.stderr, f"{name}.1: {job.stderr}"
        assert "](" not in job.stdout and "|---" not in job.stdout, f"{name}.1 shows markup"
        text = (SOURCE / f"docs/{source}.md").read_text()
        text = re.sub(r"(?m)^!\[.*|^```.*|^\|.*\n\|[-:| ]+$|\]\([^)]*\)", " ", text)
        lost = set(re.findall(r"-*\w+", text.lower())) - set(re.findall(
            r"-*\w+", job.stdout.lower().replace("mpirr-", "mpirr ") + job.stdout.lower()))
        assert not lost, f"{name}.1 lacks {sorted(lost)}"
        assert name != "mpirr" or all(f"mpirr-{n}(1)" in job.stdout for n in names)


def documents(case):
    """The examples and the index are installed, every link holds there, and all can be removed."""
    root = case.dir / "root"
    case.run(["make", "-C", case.build, "install", f"DESTDIR={root}"])
    docs = next(root.glob("**/tutorial.md")).parent
    assert (docs / "README.md").exists() and (docs / "CHANGELOG.md").exists()
    for source in SOURCE.glob("examples/*/*"):
        if source.suffix in (".c", ".h", ".F90"):
            assert (docs / source.relative_to(SOURCE)).exists(), f"{source} is not installed"
    for page in docs.glob("**/*.md"):
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    case.run(["make", "-C", case.build, "uninstall", f"DESTDIR={root}"])
    assert not [path for path in root.glob("**/*") if not path.is_dir()]


def completion(case):
    def offers(*words):
        script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _mpirr "$1"; ' \
                 'printf "%s\\n" "${COMPREPLY[@]}"'
        job = case.run(["bash", "-c", script, SOURCE / "packaging/completion/mpirr", case.tool,
                        *words])
        assert not job.stderr
        return set(filter(None, job.stdout.splitlines()))
    (case.dir / "my record").mkdir()
    (case.dir / "my file").touch()
    assert offers("") == {"--help", "--version", *subcommands(case)}
    assert offers("record", "--h") == {"--hang-timeout", "--help"}
    assert offers("record", "-o", "out", "--ver") == {"--verify"}
    assert offers("export", "-f", "") == {"perfetto", "otf2", "clog2"}
    assert offers("record", "--hang-timeout", "") == offers("nonsense", "") == set()
    for words in ["replay"], ["record", "-o"], ["record", "--tail-dir", "="]:
        assert offers(*words, "my") == {"my record"}
    for words in ["record"], ["record", "-q", "--"], ["replay", "record", "--"]:
        assert "mkdir" in offers(*words, "mkd")
    assert offers("record", "mpiexec", "-n", "4", "my") == {"my record", "my file"}
    assert offers("record", "mpiexec", "--h") == set()


def versions(case):
    """The recipes are for this release."""
    version = case.mpirr("--version").stdout.split()[1]
    assert (SOURCE / "packaging/debian/changelog").read_text().startswith(f"mpirr ({version}-")
    assert f'version("{version}"' in (SOURCE / "packaging/spack/package.py").read_text()
