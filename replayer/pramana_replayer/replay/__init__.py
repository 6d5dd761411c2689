"""`replay`: serving every decision from a trace, and saying whether the agent made them all again."""
