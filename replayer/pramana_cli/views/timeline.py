"""When each step ran: a row for each lane."""

from collections import defaultdict
from dataclasses import dataclass, replace

from pramana_cli.views.contents import was_refused
from pramana_cli.views.decisions import outcome_of, title_of
from pramana_cli.views.family import Family, Place
from pramana_cli.views.header import last_time
from pramana_proto.trace import Step, Trace
from pramana_proto.words import ROOT_LANE, Event, Outcome

_MOST_TRACKS = 8


@dataclass(frozen=True, slots=True)
class Bar:
    place: Place
    kind: str  # of a step, or gap
    title: str
    begin: int  # nanoseconds into the timeline
    end: int
    outcome: str
    count: int = 1  # more where steps are too close to tell apart

    @property
    def failed(self) -> bool:
        return self.outcome != Outcome.RETURNED


@dataclass(frozen=True, slots=True)
class Lane:
    trace: str
    name: str
    agents: list[str]
    tracks: list[list[Bar]]  # more than one where steps overlap, as a tool and the steps inside it do


@dataclass(frozen=True, slots=True)
class Timeline:
    lead_in: int  # from the run's start to the first step, which in a script is mostly its imports
    span: int
    lanes: list[Lane]


def timeline(family: Family, resolution: int) -> Timeline:
    """At most about `resolution` bars on a track, however many steps there are."""
    steps = [(step, last) for trace in family.traces for last in [last_time(trace)] for step in trace.steps]
    gaps = [gap.time_ns for trace in family.traces for gap in trace.gaps]
    origin = min([*gaps, *(step.start.time_ns for step, _ in steps)], default=0)
    end = max([*gaps, *(step.end.time_ns if step.end else last for step, last in steps)], default=0)
    span = max(end - origin, 1)
    lanes = [lane for trace in family.traces for lane in _lanes(trace, origin, span / resolution)]
    return Timeline(max(origin - family.first.open.time_ns, 0), span, lanes)


def _lanes(trace: Trace, origin: int, grain: float) -> list[Lane]:
    bars: dict[str, list[Bar]] = defaultdict(list)
    agents: dict[str, dict[str, None]] = defaultdict(dict)
    last = last_time(trace)
    for step in trace.steps:
        bars[step.start.lane].append(_bar(trace, step, origin, last))
        agents[step.start.lane][step.start.agent] = None
    for gap in trace.gaps:
        at = gap.time_ns - origin
        bars[gap.lane or ROOT_LANE].append(Bar((trace.id, 0), Event.GAP, f"gap: {gap.detail}", at, at, Event.GAP))
    # By path, so that a lane comes under the one that started it, and siblings by when they began.
    first: dict[str, int] = {}
    for name in bars:
        for prefix in _prefixes(name):
            first.setdefault(prefix, len(first))
    names = sorted(bars, key=lambda name: [first[prefix] for prefix in _prefixes(name)])
    return [Lane(trace.id, name, list(filter(None, agents[name])), _tracks(bars[name], grain)) for name in names]


def _prefixes(lane: str) -> list[str]:
    return [lane[:at] for at, character in enumerate(lane + "/") if character == "/"]


def _bar(trace: Trace, step: Step, origin: int, last: int) -> Bar:
    begin, end = step.start.time_ns - origin, (step.end.time_ns if step.end else last) - origin
    outcome = "refused" if was_refused(step) else outcome_of(step)
    return Bar((trace.id, step.number), step.start.kind, title_of(step), begin, max(begin, end), outcome)


def _tracks(bars: list[Bar], grain: float) -> list[list[Bar]]:
    tracks: list[list[Bar]] = []
    for bar in sorted(bars, key=lambda bar: bar.begin):
        track = next((track for track in tracks if track[-1].end <= bar.begin), None)
        if track is None and len(tracks) < _MOST_TRACKS:
            tracks.append([bar])
            continue
        track = track or tracks[-1]
        before = track[-1]
        if bar.end - before.begin < grain or before.end > bar.begin:
            # A failure is never hidden behind its neighbours.
            face = bar if bar.failed and not before.failed else before
            track[-1] = replace(face, begin=before.begin, end=max(before.end, bar.end), count=before.count + 1)
        else:
            track.append(bar)
    return tracks
