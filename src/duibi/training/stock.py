"""A BERT classifier as transformers' `BertForSequenceClassification` stores one."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from duibi.encoders import Bert
from duibi.encoders.loading import is_nezha
from duibi.tasks import Classify
from duibi.training import STOCK_WEIGHTS


def has_stock_form(model: Any) -> bool:
    encoder = model.network.encoder
    if not (type(model.task) is Classify and type(encoder) is Bert and encoder.packed):
        return False
    config = encoder.model.config
    is_whole = encoder.layers[0].query.out_features == config.hidden_size
    return config.model_type == "bert" and is_whole and not is_nezha(config)


def write_stock(model: Any, folder: Path) -> None:
    """Writes the weights, the config and the tokenizer in transformers' layout."""
    encoder, head, labels = model.network.encoder, model.network.head, model.task.labels
    weights = encoder.model.state_dict(prefix="bert.")
    weights |= {"classifier.weight": head.weight.T.contiguous(), "classifier.bias": head.bias}
    save_file(weights, folder / STOCK_WEIGHTS, {"format": "pt"})
    kind = "multi" if "thresholds" in model.task.state() else "single"
    config = encoder.model.config.to_diff_dict() | {
        "architectures": ["BertForSequenceClassification"],
        "intermediate_size": encoder.sizes()["units"],
        "problem_type": f"{kind}_label_classification",
        "id2label": dict(enumerate(labels)),
        "label2id": {label: number for number, label in enumerate(labels)},
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2), "ascii")
    model.featurizer.alphabet().save(folder, model.max_len)
