"""What is taken out of a payload before it leaves the process: secrets, and whatever the user redacts."""
