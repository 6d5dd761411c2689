import random
from hashlib import sha256

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pramana_proto.chain import ChainReader, without_payload
from pramana_proto.chain_writer import ChainWriter
from pramana_proto.delta import MAX_COPIES, SLOT_SIZE, SLOTS, difference, patch
from pramana_proto.errors import ChainError, DamagedError
from pramana_proto.limits import MIB
from pramana_proto.span import About, DecisionSpan
from pramana_proto.v1.record_pb2 import Entry, Record

TRACE = "a" * 32
payload_lists = st.lists(st.none() | st.binary(max_size=40), min_size=2, max_size=8)


def chained(payloads, lanes=1):
    writer = ChainWriter()
    entries = [writer.append(DecisionSpan(TRACE, About("open"), 0))]
    for number, payload in enumerate(payloads):
        about = About("start", name="chat", lane=str(number % lanes))
        entries.append(writer.append(DecisionSpan(TRACE, about, 0, payload, number + 1)))
    return [*entries, writer.append(DecisionSpan(TRACE, About("close"), 0))]


def read(entries):
    """The payloads between the opening and closing records, and the reader."""
    reader = ChainReader(TRACE)
    return [payload for *_, payload in reader.read(entries)][1:-1], reader


def fault(entries):
    with pytest.raises(ChainError) as caught:
        read(entries)
    return caught.value.seq


@given(payload_lists)
def test_a_chain_gives_its_payloads_back_and_holds_without_them(payloads):
    entries = chained(payloads)
    (found, whole), (withheld, bare) = read(entries), read(map(without_payload, entries))
    assert (found, withheld) == (payloads, [None] * len(payloads))
    assert whole.closed and whole.head == bare.head


numbers = st.integers(0, 2**64 - 1) | st.integers(0, 20_000)


@given(
    st.builds(
        DecisionSpan,
        st.just(TRACE),
        st.builds(About, st.just("end"), name=st.text(st.characters(codec="utf-8")), enter=st.booleans()),
        numbers,
        st.none() | st.binary(max_size=300),
        numbers.filter(bool),
        st.lists(numbers, max_size=200),
        st.sampled_from([("", ""), ("b" * 32, ""), ("b" * 32, "c" * 16)]),
        st.none() | st.tuples(numbers, numbers),
        st.booleans(),
    ),
    numbers.filter(bool),
)
def test_protobuf_reads_every_field_as_it_was_written(span, seq):
    writer = ChainWriter()
    writer.restart_from(seq, b"p" * 32)
    entry = Entry.FromString(writer.append(span))
    expected = Record(trace_id=TRACE, seq=seq, prev=b"p" * 32, event="end", time_ns=span.time_ns, **span.about.fields)
    expected.step, expected.redacted, expected.marks[:] = span.step, span.redacted, span.marks
    expected.otel_trace_id, expected.otel_parent_id = span.otel_ids
    expected.input_tokens, expected.output_tokens = span.tokens or (0, 0)
    if span.payload is not None:
        expected.digest, expected.size = sha256(entry.salt + span.payload).digest(), len(span.payload)
    assert (Record.FromString(entry.record), entry.data) == (expected, span.payload or b"")
    assert writer.head == sha256(entry.record).digest()


@given(payload_lists, st.data())
def test_any_edit_of_a_record_breaks_the_chain_there(payloads, data):
    entries = chained(payloads)
    place = data.draw(st.integers(0, len(entries) - 2))
    entry = Entry.FromString(entries[place])
    record = Record.FromString(entry.record)
    setattr(record, *data.draw(st.sampled_from([("name", "x"), ("time_ns", 1), ("line", 1), ("trace_id", "b" * 32)])))
    entry.record = record.SerializeToString()
    entries[place] = entry.SerializeToString()
    assert fault(entries) == place


@given(payload_lists, st.data())
def test_no_changed_byte_gives_the_same_head_and_other_payloads(payloads, data):
    entries = chained(payloads)
    head, place = read(entries)[1].head, data.draw(st.integers(0, len(entries) - 1))
    changed = bytearray(entries[place])
    changed[data.draw(st.integers(0, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
    entries[place] = bytes(changed)
    try:
        found, reader = read(entries)
    except DamagedError:
        return
    # A changed tag can hide a whole payload, which then shows as withheld. Only the last record has no successor.
    assert all(new in (old, None) for old, new in zip(payloads, found, strict=True))
    assert (reader.head != head) == (place == len(entries) - 1)


@given(payload_lists, st.data())
def test_any_deletion_swap_repeat_or_splice_breaks_the_chain(payloads, data):
    entries = chained([b"salted", *payloads])
    low, high = sorted(data.draw(st.sets(st.integers(0, len(entries) - 1), min_size=2, max_size=2)))
    swapped = list(entries)
    swapped[low], swapped[high] = entries[high], entries[low]
    assert fault(swapped) == low
    assert fault(entries[:low] + entries[high:]) == low
    assert fault(entries[:high] + entries[low:]) == high
    cut = max(high, 2)
    assert fault(entries[:cut] + chained([b"salted", *payloads])[cut:]) == cut - 1
    assert not read(entries[:high])[1].closed


def test_bytes_cannot_move_between_a_salt_and_its_payload():
    entries = chained([b"0 dollars"])
    entry = Entry.FromString(entries[1])
    entry.salt, entry.data = entry.salt + entry.data[:1], entry.data[1:]
    assert fault([entries[0], entry.SerializeToString()]) == 1


@given(st.integers(0, 2**32), st.lists(st.integers(0, 9), max_size=12), st.lists(st.integers(0, 9), max_size=12))
def test_a_delta_rebuilds_its_payload(seed, old_pieces, new_pieces):
    chance = random.Random(seed)
    pieces = [chance.choice([chance.randbytes, bytes])(chance.choice([1, 20, 300, 900])) for _ in range(10)]
    old, new = (b"".join(pieces[index] for index in chosen) for chosen in (old_pieces, new_pieces))
    for tail in (0, 20, 300, len(old), len(old) + 1):
        assert patch(old, *difference(old, new, tail)) == new


@pytest.mark.parametrize(
    "copies", [[0, 0], [0, 0, 5], [0, 9, 1], [3, 0, 1], [0, 0, 2**60], [0, 0, 1] * (MAX_COPIES + 1)], ids=len
)
def test_a_delta_that_asks_for_too_much_is_refused(copies):
    with pytest.raises(DamagedError):
        patch(b"base", b"ab", copies)


def requests(turns, shape, seed=0):
    chance, messages = random.Random(seed), []
    system, tools = chance.randbytes(1000).hex(), chance.randbytes(700).hex()
    for turn in range(turns):
        messages.append({"role": "user", "content": chance.randbytes(300).hex()})
        now = f"It is {chance.random()}. " if "timestamp" in shape else ""
        kept = messages[-20:] if "window" in shape else messages
        yield orjson.dumps(
            {"messages": [{"role": "system", "content": now + system}, *kept], "tools": tools, "n": turn}
        )


@pytest.mark.parametrize("shape", ["growing", "timestamp", "window", "timestamp and window"])
@pytest.mark.parametrize("lanes", [1, 4])
def test_a_conversation_takes_the_same_room_for_each_turn(shape, lanes):
    turns = 120
    payloads = [
        body for turn in zip(*(requests(turns, shape, lane) for lane in range(lanes)), strict=True) for body in turn
    ]
    entries = chained(payloads, lanes)
    assert read(entries)[0] == payloads
    # Each turn adds 630 bytes, and its record takes about 150.
    assert max(map(len, entries[1 + lanes :])) < 1000


def test_more_conversations_than_slots_and_large_payloads_still_read_back():
    lanes, large = SLOTS + 3, random.Random(0).randbytes(MIB) * (SLOT_SIZE // MIB + 1)
    payloads = [body for turn in zip(*(requests(3, "", lane) for lane in range(lanes)), strict=True) for body in turn]
    payloads += [large, payloads[0], large + b"more"]
    entries = chained(payloads, lanes)
    assert read(entries)[0] == payloads
    assert len(entries[-2]) < 1000


@pytest.mark.parametrize("junk", [b"\xff", Entry(record=b"\x0a\x01\xff").SerializeToString()], ids=["entry", "record"])
@pytest.mark.parametrize("place", [0, 3, 400])
def test_what_cannot_be_parsed_is_named_by_its_place(junk, place):
    entries = chained([b"x" * 100] * 500)
    entries[place] = junk
    assert fault(entries) == place
