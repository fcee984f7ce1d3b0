"""Files that children and scripts write are compared. STEER_SECRET gets past the record."""

RANKS = "same standard output and writes to files from the rank"
RECORDED = {"STEER_SECRET": "a"}
OTHER = {"STEER_SECRET": "b"}
CHILD = ", which a rank's child wrote, "


def child(case):
    work = ("echo $STEER_SECRET | tee 'the result' draft >gone; rm gone; "
            "[ $STEER_SECRET = b ] || echo >once")
    case.record(command=case.command(work), env=RECORDED)
    case.replay(env=RECORDED).expect(RANKS + "; same 3 files from other processes")
    differences = ["the output differs; 3 files", f"the result{CHILD}has other contents",
                   f"renamed{CHILD}has other contents", f"once{CHILD}is missing"]
    case.replay(env=OTHER, status=125).expect(*differences)
    case.replay("--no-verify", env=OTHER).expect(*differences)
    case.replay("--in-place", env=RECORDED).expect("same 3 files from other processes")
    case.replay("--in-place", env=OTHER, status=125).expect(f"the result{CHILD}")


def script(case):
    wrapper = ["sh", "-c", '"$@"; echo $STEER_SECRET >log', "sh"]
    case.record(command=[*wrapper, *case.command("true")], env=RECORDED)
    case.replay(env=RECORDED).expect(RANKS + "; same 1 file from other processes")
    replayed = case.replay("--quiet", env=OTHER)
    replayed.expect("log, which the wrapper or launcher wrote, has other contents")
    assert "same" not in replayed.stderr
    case.replay(command=case.command("true"), env=OTHER).expect(
        RANKS + "; 1 file from other processes not compared")


def moved(case):
    case.record(command=case.command("echo $STEER_SECRET >result"), env=RECORDED)
    (case.dir / "elsewhere").mkdir()
    case.replay("-C", "elsewhere", env=RECORDED).expect("same 1 file from other processes")
    case.replay("-C", "elsewhere", env=OTHER, status=125).expect(f"result{CHILD}")
