"""The closing line claims only what was compared."""

RANKS = "same standard output and writes to files from the rank"


def child(case):
    case.record(command=case.command("echo >'the result'; echo >draft; echo >gone; rm gone"))
    case.replay().expect(RANKS + "; 2 files from other processes not compared")


def script(case):
    case.record(command=["sh", "-c", '"$@"; echo >log', "sh", *case.command("true")])
    case.replay().expect(RANKS + "; 1 file from other processes not compared")
