from pramana_proto import trace
from support.traces import TraceBuilder


def test_each_payload_is_rebuilt_once_although_side_calls_branch_off_a_conversation(monkeypatch):
    built, said = TraceBuilder(), []
    for turn in range(100):
        said.append(f"Turn {turn}: " + "and so on " * 120)
        built.tool("ask", {"said": said}, None)
        built.tool("ask", {"said": [*said, "Is that right?"]}, None, lane=f"main/check#{turn}")
    steps = trace.read_trace(built.id, built.close().entries).steps
    patches, patch = [], trace.patch
    monkeypatch.setattr(trace, "patch", lambda *given: patches.append(1) or patch(*given))
    assert [len(step.input.tree()["said"]) for step in steps] == [n + more for n in range(1, 101) for more in (0, 1)]
    assert len(patches) == len(steps) - 1
    assert [step.input.tree()["said"] for step in steps[-2::-2]] == [said[:n] for n in range(100, 0, -1)]
