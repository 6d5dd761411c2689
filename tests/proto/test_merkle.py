from base64 import b64decode
from hashlib import sha256

from pramana_proto.merkle import Tree, is_consistent, is_included, leaf_hash
from support.data import data_lines


def decoded(case, *names):
    return [b64decode(case[name] or "") for name in names], [b64decode(step or "") for step in case["proof"] or ()]


def test_the_public_inclusion_vectors():
    cases = data_lines("merkle/inclusion.jsonl")
    for case in cases:
        (leaf, root), path = decoded(case, "leafHash", "root")
        assert is_included(leaf, case["leafIdx"], case["treeSize"], path, root) != case["wantErr"], case
    assert {case["wantErr"] for case in cases} == {True, False}


def test_the_public_consistency_vectors():
    cases = data_lines("merkle/consistency.jsonl")
    for case in cases:
        (earlier, root), path = decoded(case, "root1", "root2")
        assert is_consistent(case["size1"], earlier, case["size2"], root, path) != case["wantErr"], case
    assert {case["wantErr"] for case in cases} == {True, False}


def by_the_definition(leaves):
    if len(leaves) < 2:
        return sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = max(2**power for power in range(8) if 2**power < len(leaves))
    return sha256(b"\1" + by_the_definition(leaves[:split]) + by_the_definition(leaves[split:])).digest()


def test_every_root_and_proof_of_a_growing_tree():
    leaves = [b"leaf %d" % number for number in range(34)]
    tree = Tree(leaves)
    for size in range(len(leaves) + 1):
        root = tree.root(size)
        assert root == by_the_definition(leaves[:size])
        for index in range(size):
            path = tree.inclusion(index, size)
            assert is_included(leaf_hash(leaves[index]), index, size, path, root)
            assert not is_included(leaf_hash(b"another"), index, size, path, root)
            path = tree.consistency(index + 1, size)
            assert is_consistent(index + 1, tree.root(index + 1), size, root, path)
            assert not is_consistent(index + 1, leaf_hash(b"another"), size, root, path)
