"""One order for all that happened in a family of traces, in which no effect comes before its cause.

A trace's own chain is such an order. Between traces the clocks decide, except where a link knows better: the clocks
of two machines need not agree.
"""

from collections import defaultdict, deque
from heapq import heappop, heappush
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

from pramana_cli.views.family import Family, Place, is_receive, place_of
from pramana_cli.views.reads import is_bookkeeping
from pramana_proto import reads
from pramana_proto.reads import Read
from pramana_proto.trace import Step, Trace
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import IMPORT_LANE


class Happening(NamedTuple):
    trace: Trace
    seq: int  # its place in the trace's chain
    time: int
    what: Step | Read | Record  # a record is a gap or a note

    @property
    def place(self) -> Place | None:
        return (self.trace.id, self.what.number) if isinstance(self.what, Step) else None


def causal_order(family: Family) -> list[Happening]:
    if len(family.traces) == 1:
        return _in_chain_order(family.first, imports=True)
    queues = [deque(_in_chain_order(trace, imports=trace is family.first)) for trace in family.traces]
    started_by = {trace.id: place_of(trace.open.link) for trace in family.traces}
    for place, step in family.steps.items():
        if step.end is not None and step.end.link and not is_receive(step):
            started_by[place_of(step.end.link)[0]] = place
    to_come: set[Place | None] = set(family.steps)
    ready: list[tuple[int, int]] = []  # a heap of the time of a queue's head, and the queue's index
    waiting: dict[Place | None, list[int]] = defaultdict(list)  # queues, by the step that their head follows from

    def offer(index: int) -> None:
        if queues[index]:
            head = queues[index][0]
            causes = [started_by[head.trace.id]]
            if isinstance(step := head.what, Step) and step.end is not None and is_receive(step):
                causes.append(place_of(step.end.link))
            if cause := next((cause for cause in causes if cause in to_come), None):
                waiting[cause].append(index)
            else:
                heappush(ready, (head.time, index))

    for index in range(len(queues)):
        offer(index)
    ordered: list[Happening] = []
    while ready or waiting:
        done: Place | None
        if ready:
            _, index = heappop(ready)
            ordered.append(queues[index].popleft())
            done, freed = ordered[-1].place, [index]
        else:  # only damaged links form a circle, and one of them is then ignored
            done, freed = next(iter(waiting)), []
        to_come.discard(done)
        for index in (*freed, *waiting.pop(done, ())):
            offer(index)
    return ordered


def _in_chain_order(trace: Trace, *, imports: bool) -> list[Happening]:
    """Every run of a process has a copy of the reads that were made on import, so one trace's are enough."""
    own = [Happening(trace, record.seq, record.time_ns, record) for record in (*trace.gaps, *trace.notes)]
    for step in trace.steps:
        # A receive usually starts to wait before its message is sent. It happens when the message arrives.
        record = step.end if step.end is not None and is_receive(step) else step.start
        own.append(Happening(trace, record.seq, record.time_ns, step))
    for batch, payload in trace.batches:  # the recorder writes a batch before the next step of any lane
        shown = filterfalse(is_bookkeeping, reads.unpack(payload.bytes()))
        own += [
            Happening(trace, batch.seq, batch.time_ns, read) for read in shown if imports or read.lane != IMPORT_LANE
        ]
    return sorted(own, key=attrgetter("seq"))
