"""What the terminal and the web pages show, worked out once. The text is raw: each renderer makes it inert."""
