"""Scores as per-row counts and reducers of their sums, so that any set of rows can be scored."""

import lazy_loader

# Each export is loaded on first use, since reading a config or a file has no need of SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
