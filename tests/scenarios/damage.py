"""Damaged records each get their own message, and a bad disk stops the recording, not the job."""

import shutil
import struct
import subprocess
import zlib

from harness import Skip


def flip(path, other):
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 4
    path.write_bytes(data)


def raise_version(path, other):
    data = bytearray(path.read_bytes())
    data[4] += 1
    struct.pack_into("<I", data, 28, zlib.crc32(data[:28]))
    path.write_bytes(data)


# The word that names a kind of damage, and how to do it to a file, given its twin of another run.
DAMAGE = [
    ("missing", lambda path, other: path.unlink()),
    ("cut short", lambda path, other: path.write_bytes(path.read_bytes()[:-40])),
    ("corrupt", flip),
    ("newer", raise_version),
    ("mixed up", lambda path, other: shutil.copy(other, path)),
    ("mixed up", lambda path, other: shutil.copy(path.with_name("rank-2.mpirr"), path)),
    ("not an mpirr record", lambda path, other: path.write_text("some notes\n" * 9)),
]


def damaged(case):
    case.record(dir="good")
    case.record(dir="other")
    for number, (word, damage) in enumerate(DAMAGE):
        record = f"record-{number}"
        shutil.copytree(case.dir / "good", case.dir / record)
        damage(case.dir / record / "rank-1.mpirr", case.dir / "other/rank-1.mpirr")
        checked = case.mpirr("check", record, status=None)
        replayed = case.replay(dir=record, status=125)
        assert checked.status != 0 and not replayed.said
        for job in checked, replayed, case.mpirr("info", record, status=None):
            text = job.stdout + job.stderr
            assert word in text and "rank-1.mpirr" in text, f"no word of {word}"
            assert not any(other in text for other, _ in DAMAGE if other != word), text
    case.replay(dir="nowhere", status=125).expect("nowhere")


def assert_only_the_recording_stopped(case, job, reason):
    assert len(job.said[0]) == int(case.arguments[0]), "the job did not finish"
    job.expect("RECORDING STOPPED", reason)


def assert_start_is_usable(case, job):
    kept = [f"{item['source']} {item['tag']}" for item in case.dump(event="receive")]
    assert 0 < len(kept) < len(job.said[0]) and kept == job.said[0][:len(kept)]
    case.mpirr("info", "record", status=None).expect("(?i)stopped", stream="stdout")


def small_disk(case, size):
    """The start of a shell's command line, and what its script must run to mount `disk`."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    (case.dir / "disk").mkdir()
    mount = f"mount -t tmpfs -o size={size} disk disk"
    if subprocess.run([*private, mount], cwd=case.dir, capture_output=True).returncode:
        raise Skip("cannot mount a small file system")
    return private, mount


def full_disk(case):
    private, mount = small_disk(case, "4m")
    job = case.run([*private, f'{mount} && "$@"; cp -r disk/record .', "sh",
                    case.tool, "record", "-o", "disk/record", "--", *case.command()],
                   env={"TRAFFIC_COMMAND": "cat /dev/zero >disk/ballast 2>/dev/null"})
    assert_only_the_recording_stopped(case, job, "No space left")
    assert_start_is_usable(case, job)


def lost_folder(case):
    job = case.record(env={"TRAFFIC_COMMAND": "mv record elsewhere"}, status=None)
    assert_only_the_recording_stopped(case, job, "No such file")
    (case.dir / "elsewhere").rename(case.dir / "record")
    assert_start_is_usable(case, job)
