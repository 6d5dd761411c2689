AGENT = """
    import numpy as np, pramana, uuid_utils, uuid_utils.compat
    from numpy.random import default_rng, rand

    note = pramana.tool(lambda: None)
    note()
    cards, grid = list("abcdefghij"), np.arange(20).reshape(10, 2)
    np.random.shuffle(cards), np.random.shuffle(grid)
    drawn = [
        rand(), np.random.randint(10**9), np.random.normal(size=3), np.random.ranf(1000).sum(), np.random.bytes(4),
        np.random.choice(["pri" + "vate-" + c for c in cards]) in (), np.random.choice(cards, 3),
        np.random.choice(a=cards), np.random.permutation(10), cards, grid, np.random.rand(1000, 1000).sum(),
        default_rng().random(2), np.random.RandomState().rand(), np.random.Generator(np.random.PCG64()).integers(10**9),
    ]
    print(repr(drawn))
    ids = uuid_utils.uuid4(), uuid_utils.uuid7(), uuid_utils.compat.uuid7(), uuid_utils.compat.uuid1()
    print([(type(id), id) for id in ids])
    np.random.seed(7)
    np.random.shuffle(seeded := list(range(9)))
    print("seeded", seeded, np.random.choice(list("xyz"), 5), rand(), default_rng(7).random(), rand(300).sum(), rand())
"""


def test_numpy_and_uuid_utils(project, agent, needs):
    needs("numpy", "uuid_utils")
    printed = agent.record(AGENT)
    bare = project.run("python", "agent.py").stdout
    assert bare != printed
    assert bare.partition("seeded")[2] == printed.partition("seeded")[2]
    assert sum(len(batch.bytes()) for _, batch in agent.trace.batches) < 100_000  # a million numbers are not kept
    assert b"private-" not in project.stored_bytes()
    agent.replays_exactly(printed)

    project.edit("agent.py", "note()\n", "note()\nnp.random.uniform(), np.random.shuffle([1, 2])\n")
    added = agent.replay()
    assert (added["verdict"], added["stdout"]) == ("equivalent", printed)
