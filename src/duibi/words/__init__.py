"""Word tools. `texts` is a list of texts, or the path of a table or of a file of lines."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
