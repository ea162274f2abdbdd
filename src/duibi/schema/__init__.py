"""The plain values that describe a run: its settings, its job and its record."""
