"""Studies for `duibi sweep`."""
