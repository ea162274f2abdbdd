"""Fitting and predicting. Configs and hashes name these exports, so the names stay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duibi.training.base_module import RuleModule
    from duibi.training.linear_module import TfidfModule
    from duibi.training.modules import BertModule, LstmModule
    from duibi.training.reptile import ReptileModule

__all__ = ["BertModule", "LstmModule", "ReptileModule", "RuleModule", "TfidfModule"]

_FILES = {"ReptileModule": "reptile", "RuleModule": "base_module", "TfidfModule": "linear_module"}

MODEL, ENCODER = "model", "encoder"  # a run's folders; the second is a pre-training's
WEIGHTS, STATE = "weights.safetensors", "state.json"  # in a model's folder
STOCK_WEIGHTS, ONNX = "model.safetensors", "model.onnx"  # in an exported one


def __getattr__(name: str) -> Any:
    # Lightning takes seconds to import, and predicting has no use for it.
    if name in __all__:
        file = _FILES.get(name, "modules")
        return getattr(import_module(f"duibi.training.{file}"), name)
    raise AttributeError(name)
