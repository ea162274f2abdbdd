"""The `loader_module` in each export's MLmodel file. Stored exports need it at this path."""

from duibi.serving.pyfunc import load_pyfunc as _load_pyfunc

__all__ = ["_load_pyfunc"]
