"""The project's own linters, on made-up trees."""

import shutil
import sys

from harness import SOURCE

# Each file, and what it includes.
SOUND = {
    "libbase/map.h": [],
    "libbase/map.c": ["libbase/map.h", "config.h"],
    "libformat/reader.h": ["libbase/map.h"],
    "libcontrol/board.h": [],
    "libshim/core/thread.h": ["libcontrol/board.h"],
    "libshim/os/clock.h": ["libshim/core/thread.h"],
    "librecord/log.h": ["libshim/os/clock.h"],
    "libreplay/log.h": ["libreplay/os/clock.h"],
    "libreplay/os/clock.h": ["libbase/map.h"],
    "libreplay/extract/tape.h": [],
    "libreplay/solo/log.h": ["libreplay/os/clock.h", "libreplay/extract/tape.h"],
    "tools/util/cli.h": ["libformat/reader.h"],
    "tools/util/ranks.h": ["tools/util/cli.h"],
    "tools/util/text.h": ["ranks.h"],
    "tools/export/timeline.h": [],
    "tools/report/page.h": ["tools/export/timeline.h", "tools/util/cli.h"],
}

# A file to add, its one include, and what the linter must then say.
FAULTS = [
    ("libbase/up.c", "libformat/reader.h", "up.c:1: includes libformat/reader.h, which libbase"),
    ("libbase/up.c", "../libformat/reader.h", "libformat/reader.h, which libbase may not"),
    ("libmpirr/reader.c", "libcontrol/board.h", "which libmpirr may not"),
    ("libshim/core/up.c", "libshim/os/clock.h", "which libshim/core may not"),
    ("libreplay/mpi/send.c", "librecord/log.h", "which libreplay may not"),
    ("libreplay/solo/mpi/send.c", "libreplay/log.h", "which libreplay/solo may not"),
    ("tools/commands/main.c", "libshim/os/clock.h", "which tools/commands may not"),
    ("tools/analysis/up.c", "tools/report/page.h", "which tools/analysis may not"),
    ("tools/export/back.c", "tools/report/page.h", "cycle of layers:\n.*back.c:1.*\n.*page.h:1"),
    ("tools/util/cli.c", "tools/util/text.h", "cycle of modules:\n.*cli.c.*\n.*text.h.*\n.*ranks"),
    ("tools/loose.c", "libbase/map.h", "loose.c: is in no layer"),
]


def check_tree(case, files, status):
    top = case.dir / "made-up tree"
    shutil.rmtree(top, ignore_errors=True)
    for name, headers in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    return case.run([sys.executable, SOURCE / "scripts/check-includes", top], status=status)


def includes(case):
    assert not check_tree(case, SOUND, 0).stderr
    for name, header, complaint in FAULTS:
        job = check_tree(case, SOUND | {name: [header]}, 1).expect(complaint)
        assert sum(not line.startswith(" ") for line in job.stderr.splitlines()) == 1
