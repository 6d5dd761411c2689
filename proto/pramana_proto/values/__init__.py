"""The value codec. A Python value becomes a *tree*: plain JSON data in which `{"$": tag, "v": ...}` keeps the type.

A tree is untrusted data. Rebuilding one imports nothing that it names and runs no constructor of the user's.
"""

from pramana_proto.values.decode import from_tree, restore
from pramana_proto.values.encode import SCALARS, Encoder, to_tree
from pramana_proto.values.plain import plain
from pramana_proto.values.stand_ins import Inert

__all__ = ["SCALARS", "Encoder", "Inert", "from_tree", "plain", "restore", "to_tree"]
