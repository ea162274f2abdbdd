"""Turns settings and studies into jobs, each with its data and its hash."""
