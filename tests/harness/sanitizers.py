"""What tests need in a tree that was configured with CFLAGS=-fsanitize=address."""

import functools
import re

# Launchers are not instrumented, and the programs that crash must die of their own signals.
ENVIRONMENT = {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0:use_sigaltstack=0:"
                               "handle_segv=0:handle_sigbus=0:handle_sigfpe=0"}


@functools.cache
def flags(build):
    """For the tests' programs. Only in a program that has them is a preload's heap checked."""
    wanted = re.search(r"^CFLAGS = .*-fsanitize=\S*address", (build / "Makefile").read_text(), re.M)
    return ["-fsanitize=address"] if wanted else []
