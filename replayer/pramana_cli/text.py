"""Recorded text stays text. The verifier prints it too, so the rule lives with the formats."""

from pramana_proto.text import inert, one_line

__all__ = ["inert", "one_line"]
