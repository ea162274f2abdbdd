"""One module for each command: from its overrides to its result."""
