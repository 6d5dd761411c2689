"""Fuzzes with atheris (pip install atheris): python tests/fuzz/run.py files|frames|values [libFuzzer's options]

The corpus, and any input that fails, are kept under .tools/fuzz/.
"""

import json
import random
import sys
import warnings
from hashlib import sha256
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["pramana_proto"]):
    from fuzz.targets import TARGETS

EXTREMES = [None, True, -1, 0, 10**9, 2**62, 1e308, "", "<U999999999", "1e999999999", [], {}]
EXTREMES += [{"$": "range", "v": [0, 10**9, 1]}, {"$": "int", "v": "f" * 400}]


def places(tree):
    """Each container in a JSON tree, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def mutate(data, limit, seed):
    """Changing bytes rarely leaves JSON whole, so half of the changes replace or drop one of its parts."""
    chance = random.Random(seed)
    try:
        root, donor = [json.loads(data)], [json.loads(chance.choice(SEEDS))]
        if chance.random() < 0.5:
            (container, key), (source, name) = (chance.choice(list(places(tree))) for tree in (root, donor))
            container[key] = chance.choice([source[name], chance.choice(EXTREMES)])
            if container is not root and chance.random() < 0.1:
                del container[key]
            return json.dumps(root[0]).encode()[:limit]
    except (ValueError, RecursionError):
        pass
    return atheris.Mutate(data, limit)


name, *options = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(__file__).parents[2] / ".tools" / "fuzz" / name
corpus.mkdir(parents=True, exist_ok=True)
SEEDS = list(seeds())
for seed in SEEDS:
    (corpus / sha256(seed).hexdigest()).write_bytes(seed)
warnings.simplefilter("ignore")
limits = ["-max_total_time=60", "-timeout=10", "-rss_limit_mb=1024", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], str(corpus), *limits, *options], target, custom_mutator=mutate)
atheris.Fuzz()
