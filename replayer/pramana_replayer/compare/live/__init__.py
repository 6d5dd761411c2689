"""A comparison inside the agent's process: live model calls, served tools, the control and the sandbox."""
