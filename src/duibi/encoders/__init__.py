"""Featurizers and their encoders. Configs and hashes name these exports, so the names stay."""

import lazy_loader

# Each export is loaded on first use, since an ONNX model predicts without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
