"""What runs the tests: lists, MPI installations, compilers and processes."""

from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
SOURCE = TESTS.parent


class Skip(Exception):
    """This machine lacks something that the test needs."""
