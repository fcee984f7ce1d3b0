"""Readers of mpirr export's formats. Each pairs and checks things the way its viewers do, and gives
the same Timeline, with times in nanoseconds."""

import bisect
import json
import re
import shutil
import struct
from collections import defaultdict, deque, namedtuple
from decimal import Decimal

from . import Skip

State = namedtuple("State", "rank start end name")
Arrow = namedtuple("Arrow", "sender receiver tag bytes start end")
Mark = namedtuple("Mark", "rank time name")


class Timeline:
    def __init__(self):
        self.states, self.arrows, self.marks = [], [], []
        self.places = set()
        self.texts = set()  # of the marks

    def shape(self):
        return sorted(self.states), sorted(self.arrows), sorted(self.marks)


def read_perfetto(path):
    events = json.loads(path.read_bytes().decode(), parse_float=Decimal)["traceEvents"]
    ranks = {event["tid"]: int(event["args"]["name"].removeprefix("rank "))
             for event in events if event["name"] == "thread_name"}
    timeline = Timeline()
    ends, starts = {}, {}
    for event in (event for event in events if event["ph"] != "M"):
        rank, time = ranks[event["tid"]], int(event["ts"] * 1000)
        if event["ph"] == "X" and event["cat"] == "message":
            assert event["dur"] == 0
            ends[rank, time, event["name"]] = event["args"]["messages"]
        elif event["ph"] == "X":
            end = time + int(event["dur"] * 1000)
            timeline.states.append(State(rank, time, end, event["name"]))
            timeline.places.add(event["args"]["at"])
        elif event["ph"] == "i":
            timeline.marks.append(Mark(rank, time, event["name"]))
            timeline.texts.add(event["args"]["text"])
        elif event["ph"] == "s":
            assert event["id"] not in starts
            starts[event["id"]] = rank, time
        else:
            assert (event["ph"], event["bp"]) == ("f", "e")
            sender, start = starts.pop(event["id"])
            message = ends[rank, time, "received"].pop(0)
            assert message.pop("from") == sender
            ends[sender, start, "sent"].remove(message | {"to": rank})
            timeline.arrows.append(Arrow(sender, rank, start=start, end=time + 1, **message))
    assert not starts and not any(ends.values())
    return timeline


CLOG_BODIES = {0: "", 1: "", 2: "3i4x24s32s40s", 3: "i4x24s32s40s", 5: "i4x", 6: "i4xh30s",
               7: "5i4x", 9: "4i32x"}


def clog2_records(data):
    words = [word.strip() for word in data[:1024].decode().split("\0") if word]
    assert words[:5] == ["CLOG-02.44", "is_big_endian=", "TRUE", "is_finalzed=", "TRUE"]
    assert (words[5], words[29]) == ("block_size=", "commtable_fptr=")
    size, table = int(words[6]), int(words[30]) * int(words[31]) + int(words[32])
    assert data[table:] == struct.pack(">i32x2i", 1, 0, 1)
    for offset in range(1024, table, size):
        block, at, kind = data[offset:offset + size], 0, None
        while kind not in (0, 1):
            seconds, comm, rank, thread, kind = struct.unpack_from(">d4i", block, at)
            assert (comm, thread) == (0, 0) and 0 <= rank < int(words[10])
            body = struct.Struct(">" + CLOG_BODIES[kind])
            yield kind, rank, round(seconds * 1e9), body.unpack_from(block, at + 24)
            at += 24 + body.size
        assert (kind == 0) == (offset + size == table)


def read_clog2(path):
    timeline = Timeline()
    state_names, mark_names, ranks, entered = {}, {}, set(), {}
    sends = defaultdict(deque)
    ends = []
    for kind, rank, time, body in clog2_records(path.read_bytes()):
        if kind == 2:
            state_names[body[1], body[2]] = body[4].rstrip(b"\0").decode()
        elif kind == 3:
            mark_names[body[0]] = body[2].rstrip(b"\0").decode()
        elif kind == 9:
            ranks.add(body[3])
        elif kind == 6 and body[0] in mark_names:
            timeline.marks.append(Mark(rank, time, mark_names[body[0]]))
            timeline.texts.add(body[2][:body[1]].decode(errors="replace"))
            ends.append(time)
        elif kind == 6:
            assert rank in ranks and rank not in entered
            entered[rank] = time, body[0]
            timeline.places.add(body[2][:body[1]].decode(errors="replace"))
        elif kind == 5:
            start, opening = entered.pop(rank)
            timeline.states.append(State(rank, start, time, state_names[opening, body[0]]))
            ends.append(time)
        elif kind == 7 and body[0] == -101:
            sends[rank, body[2], body[3]].append((body[4], time))
        elif kind == 7:
            assert body[0] == -102
            channel = body[2], rank, body[3]
            timeline.arrows.append(Arrow(*channel, *sends[channel].popleft(), time))
            ends.append(time)
    assert ends == sorted(ends) and not entered and not any(sends.values())
    return timeline


def otf2_events(case, anchor):
    if not shutil.which("otf2-print"):
        raise Skip("otf2-print is not installed")
    job = case.run(["otf2-print", "-Werror", "--show-all", anchor])
    assert not job.stderr and "INVALID" not in job.stdout
    names = re.findall(r'^LOCATION(?:_GROUP)? +\d+ +Name: (".*?")', job.stdout, re.MULTILINE)
    assert 0 < len(names) == len(set(names)), "ViTE needs the names to differ"
    places = re.findall(r'^SOURCE_CODE_LOCATION +\d+ +File: "(.*)" <\d+>, Line Number: (\d+)',
                        job.stdout, re.MULTILINE)
    events = re.findall(r"^([A-Z_]+) +(\d+) +(\d+) +(.*)", job.stdout, re.MULTILINE)
    return {":".join(place) for place in places}, events


def read_otf2(case, folder):
    """The timeline also has `collectives`: (rank, operation, root or None)."""
    timeline = Timeline()
    timeline.collectives = []
    timeline.places, events = otf2_events(case, folder / "traces.otf2")
    stacks, sends, receives = defaultdict(list), defaultdict(list), defaultdict(list)
    requests = {}
    for order, (kind, rank, time, rest) in enumerate(events):
        rank, time = int(rank), int(time)
        fields = dict(re.findall(r'(\w+): (".*?" <\d+>|\d+ \(.*?\)|\w+)', rest))
        request = rank, fields.get("Request")
        if kind == "ENTER":
            stacks[rank].append((time, fields["Region"]))
        elif kind == "LEAVE":
            start, region = stacks[rank].pop()
            assert region == fields["Region"]
            if stacks[rank]:
                timeline.states.append(State(rank, start, time, region.split('"')[1]))
        elif kind in ("MPI_SEND", "MPI_ISEND"):
            channel = rank, location(fields["Receiver"]), int(fields["Tag"]), fields["Communicator"]
            sends[channel].append((int(fields["Length"]), time))
        elif kind in ("MPI_RECV", "MPI_IRECV"):
            channel = location(fields["Sender"]), rank, int(fields["Tag"]), fields["Communicator"]
            posted = requests[request] if kind == "MPI_IRECV" else order
            bisect.insort(receives[channel], (posted, int(fields["Length"]), time))
        elif "Operation" in fields:
            root = None if fields["Root"] == "NONE" else location(fields["Root"])
            timeline.collectives.append((rank, fields["Operation"], root))
        if request[1] and requests.pop(request, None) is None:
            assert kind == "MPI_ISEND" or kind.endswith("_REQUEST")
            requests[request] = order
    assert not requests and not any(stacks.values()) and sends.keys() == receives.keys()
    for channel in sends:
        pairs = zip(sends[channel], receives[channel], strict=True)
        for (size, start), (_, received, end) in pairs:
            assert size == received
            timeline.arrows.append(Arrow(*channel[:3], size, start, end))
    read_otf2_markers(case, folder, timeline)
    return timeline


def location(field):
    """The world rank that otf2-print found for a rank of a communicator."""
    return int(re.fullmatch(r'\d+ \("rank (\d+)" <\d+>\)', field)[1])


def read_otf2_markers(case, folder, timeline):
    name = None
    for line in case.run(["otf2-marker", folder / "traces.otf2"]).stdout.split("\n"):
        if found := re.search(r'Category: "(.*?)"', line):
            name = found[1]
        elif found := re.search(r'Time: (\d+).*LOCATION:(\d+), Text: "(.*)"', line):
            timeline.marks.append(Mark(int(found[2]), int(found[1]), name))
            timeline.texts.add(found[3])
