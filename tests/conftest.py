"""Tells pytest about the options of tests/run, the tests in the lists, and how to report each."""

import signal
import tempfile
import textwrap
from pathlib import Path

import pytest

pytest.register_assert_rewrite("scenarios")
from harness import SOURCE, lists, mpis, processes  # noqa: E402

VERDICTS = {"passed": "PASS", "failed": "FAIL", "skipped": "SKIP"}


def pytest_addoption(parser):
    group = parser.getgroup("mpirr", "mpirr (tests/run --help explains these)")
    group.addoption("--build", type=Path, default=SOURCE / "build")
    group.addoption("--name", action="append", default=[])
    group.addoption("--keep", action="store_true")
    group.addoption("--strict-skips", action="store_true")


def pytest_configure():
    processes.adopt_orphans()
    # Either signal unwinds the running test, which then ends its processes.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def occupy_open_mpi_folder():
    """Open MPI 4's launcher removes its user's folder if that is empty, even under another launcher
    that is starting, which then fails."""
    folder = Path(tempfile.gettempdir(), mpis.session_folder())
    folder.mkdir(0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder):
        yield


def pytest_generate_tests(metafunc):
    options = metafunc.config.option
    metafunc.parametrize("listed", lists.choose(options.build.resolve(), options.name),
                         ids=lambda test: test.name)


def pytest_report_teststatus(report):
    """In place of pytest's dot: a line that .ci/run can count, and at once what went wrong."""
    if report.when != "call" and report.passed:
        return None
    name = report.nodeid.partition("[")[2].removesuffix("]") or report.nodeid
    text = report.longrepr[2].removeprefix("Skipped: ") if report.skipped else report.longrepr
    details = textwrap.indent(str(text).rstrip() + "\n", "    ") if text else ""
    verdict = VERDICTS[report.outcome]
    return report.outcome, f"{verdict} {name} ({report.duration:.1f} s)\n{details}", verdict
