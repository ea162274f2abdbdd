"""From overrides to a checked job with its hash, and from its config to objects."""
