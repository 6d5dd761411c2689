"""Options that several commands share. Each group reaches its command as one value."""
