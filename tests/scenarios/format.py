"""A second reader and writer of records, which know only what docs/format.md says."""

import io
import struct
import zlib
from collections import Counter, defaultdict, deque
from itertools import accumulate

HEADER = struct.Struct("<4sHHIIIII")
CALLS, CLOCKS, META, STATUS = 0, 1, 16, 17
STATUS_SIZE = 12120
POST, RECEIVE, PEEK, FATE, DROP = 3, 4, 5, 9, 11
ANY_SOURCE, ANY_TAG, CANCELLED, DIRECT, BLOB = 1, 2, 4, 8, 128
CYCLES = 13
FIELDS = ["comm", "peer", "tag", "index", "seq", "bytes"]


def read_blocks(path):
    data = path.read_bytes()
    while data:
        _, _, kind, _, _, size, stored, crc = HEADER.unpack_from(data)
        assert zlib.crc32(data[:28]).to_bytes(4, "little") == data[28:32]
        assert zlib.crc32(data[32:32 + stored]) == crc
        yield kind, zlib.decompress(data[32:32 + stored], bufsize=size)
        data = data[32 + stored:]


def varint(source):
    value = shift = 0
    while (byte := source.read(1)[0]) & 0x80:
        value |= (byte & 0x7f) << shift
        shift += 7
    return value | byte << shift


def zigzag(source):
    value = varint(source)
    return value >> 1 ^ -(value & 1)


def read_symbols(source):
    symbols = [{"kind": source.read(1)[0], "flags": source.read(1)[0], "call": varint(source)}
               for _ in range(varint(source) - 1)]
    for field in FIELDS:
        last = Counter()
        for symbol in symbols:
            last[symbol["kind"]] += zigzag(source)
            symbol[field] = last[symbol["kind"]]
    return [None, *symbols]


def read_runs(source, contexts):
    """For each context, the symbols that follow it, in order."""
    alphabets = []
    for context in range(contexts):
        size = varint(source)
        runs = size + varint(source)
        steps = [zigzag(source) for _ in range(size)]
        alphabets.append((runs, [context + total for total in accumulate(steps)]))
    for runs, alphabet in alphabets:
        followers, place = deque(), len(alphabet)
        for _ in range(runs):
            choice, repeats = (nibble + (varint(source) if nibble == 15 else 0)
                               for nibble in divmod(source.read(1)[0], 16))
            place = choice + (choice >= place)
            followers += [alphabet[place]] * (repeats + 1)
        yield followers


def read_model(source):
    """The symbols, and the number of each event's."""
    symbols = read_symbols(source)
    followers = list(read_runs(source, len(symbols)))
    order = [0]
    while followers[order[-1]]:
        order.append(followers[order[-1]].popleft())
    return symbols, order[1:]


def read_events(path):
    for source in (io.BytesIO(data) for kind, data in read_blocks(path) if kind == CALLS):
        symbols, order = read_model(source)
        yield from (dict(symbols[number]) for number in order)


def read_receives(path):
    patterns = defaultdict(lambda: {"next": 0, "expected": 0, "posts": {}})
    postings, receives = [], []
    for event in read_events(path):
        kind, flags = event["kind"], event["flags"]
        key = (event["comm"], -1 if flags & ANY_SOURCE else event["peer"],
               -1 if flags & ANY_TAG else event["tag"])
        if kind == POST:
            pattern = patterns[key]
            pattern["posts"][pattern["next"]] = event
            pattern["next"] += 1
            postings.append(event)
        elif kind == RECEIVE and flags & DIRECT:
            postings.append(event)
            receives.append(event)
        elif kind in (RECEIVE, PEEK, FATE, DROP):
            pattern = patterns[key]
            seq = pattern["expected"] + event["seq"]
            posting = pattern["posts"][seq]
            posting.update(event, peer=-1 if flags & CANCELLED else event["peer"])
            receives += [posting] * (kind == RECEIVE)
            if kind in (RECEIVE, DROP):
                pattern["expected"] = seq + 1
                del pattern["posts"][seq]
                if not pattern["posts"]:
                    del patterns[key]
    channels = Counter()
    for posting in postings:
        channel = posting["comm"], posting["peer"], posting["tag"]
        posting["id"] = channels[channel]
        channels[channel] += 1
    return [(item["peer"], item["id"], item["tag"], item["bytes"])
            for item in receives if item["peer"] >= 0]


def second_reader(case):
    case.record()
    for rank in range(case.ranks):
        dumped = [(item["source"], item["message_id"], item["tag"], item["bytes"])
                  for item in case.dump("--rank", rank, event="receive")]
        assert dumped
        assert read_receives(case.dir / f"record/rank-{rank}.mpirr") == dumped


def read_split_values(source, symbols, order):
    shifts = source.read(len(symbols))
    events = [symbols[number] for number in order]
    source.read(sum(event["bytes"] for event in events if event["flags"] & BLOB))
    classes = source.read(len(order))
    bits = int.from_bytes(source.read(), "little")
    guesses, history = Counter(), 0
    for number, byte in zip(order, classes):
        place = (history ^ 721 * number) % 32768
        guesses[place] = size = (guesses[place] + byte) % 256
        history = (history << 5 ^ size >> 2) % 32768
        low = max((size >> 2) - 1, 0)
        yield ((size - 4 * low << low) + bits % (1 << low)) << shifts[number]
        bits >>= low


def read_cycles(path):
    count = 0
    for source in (io.BytesIO(data) for kind, data in read_blocks(path) if kind == CLOCKS):
        assert source.read(1) == b"\0"
        symbols, order = read_model(source)
        for number, value in zip(order, read_split_values(source, symbols, order)):
            if symbols[number]["call"] == CYCLES:
                count += value >> 1 ^ -(value & 1)
                yield count


def make_block(kind, position, data):
    stored = zlib.compress(data)
    header = HEADER.pack(b"MPRR", 1, kind, 0, position, len(data), len(stored), zlib.crc32(stored))
    return header + zlib.crc32(header).to_bytes(4, "little") + stored


def many_ranks(case, size):
    """Each rank waits for the next, on a host whose name is not UTF-8."""
    size = int(size)
    (case.dir / "record").mkdir()
    for rank in range(size):
        status = bytearray(STATUS_SIZE)
        struct.pack_into("<HBBIQHHIii", status, 40, 0, 1, 1, 0, 0, 1, 0, 1, (rank + 1) % size, 7)
        meta = b"rank\0%d\0size\0%d\0host\0n\xff\0" % (rank, size)
        (case.dir / f"record/rank-{rank}.mpirr").write_bytes(
            make_block(META, 0, meta) + make_block(STATUS, 1, status))
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", case.tool]
    assert case.run([*limited, "check", "record", "--json"]).json["whole_ranks"] == size
    info = case.run([*limited, "info", "record", "--json"]).json
    assert info["cycle"] == list(range(size)) == info["hosts"]["n\ufffd"]
    assert len(case.run([*limited, "info", "record"]).stdout.splitlines()) < 40


def absent_ranks(case):
    """A few bytes that claim millions of ranks cost neither the time nor the memory for them."""
    (case.dir / "record").mkdir()
    (case.dir / "record/rank-0.mpirr").write_bytes(
        make_block(META, 0, b"rank\0%d\0size\0%d\0" % (0, 1 << 24)) +
        make_block(STATUS, 1, bytes(STATUS_SIZE)))
    message = "has the files of only 1 of its 16777216 ranks"
    case.mpirr("info", "record", status=125).expect(message)
    case.mpirr("check", "record", status=1).expect(message, stream="stdout")
