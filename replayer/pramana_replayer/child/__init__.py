"""What is set up inside the agent's process for every kind of job, before any of the agent's code runs."""
