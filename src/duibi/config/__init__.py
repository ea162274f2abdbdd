"""Composes configs with Hydra, and builds the objects that they name."""
