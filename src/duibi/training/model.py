"""A trained model: how it is put together, predicts, and goes to and from a folder."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic_core import to_json
from safetensors.torch import load_file, load_model, save_file
from torch import Tensor, nn

from duibi.data import Checkpoint, Example
from duibi.errors import DivergedError, UserError
from duibi.layers import Encoder, Features
from duibi.tasks import Head, Task
from duibi.training import STATE, STOCK_WEIGHTS, WEIGHTS
from duibi.training.answering import Answering, Outline, reading_model
from duibi.training.hardware import Hardware
from duibi.training.weights import WorkingWeights


@dataclass(frozen=True)
class Blueprint(Outline):
    """Factories for all of a model's parts."""

    encoder: Callable[[int], Encoder]
    loss: Callable[[], nn.Module]
    pretrained: Checkpoint | None = None


class Network(nn.Module):
    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, batch: Any) -> Tensor:
        outputs: Tensor = self.head(self.encoder, batch)
        return outputs


class _Vectors(Head):
    def forward(self, encoder: Encoder, batch: Any) -> Tensor:
        if not isinstance(vectors := encoder.vectors(batch), Tensor):
            raise UserError("This model has no sentence vectors. Train model=bert_frozen or lstm.")
        return vectors.float()


class Model(Answering):
    def __init__(
        self, blueprint: Blueprint, task: Task, max_len: int | None, hardware: Hardware
    ) -> None:
        """`task` and its featurizer are fitted; the weights are those that training starts from."""
        super().__init__(task, max_len)
        self.pretrained, self.hardware = blueprint.pretrained, hardware
        self.is_final = False  # its 16-bit weights are then made once
        self._working: WorkingWeights | None = None
        task.check_loss(loss := blueprint.loss())
        encoder = blueprint.encoder(self.featurizer.size)
        if encoder.is_frozen and (task.needs_offsets or task.writes):
            raise UserError("A frozen encoder gives one vector for a text. Give model=bert.")
        if self.featurizer.paired:
            encoder.expect_pairs()
        self.network = Network(encoder, task.head(encoder.width, loss))
        self.network.head.start_from(encoder)
        self.network.to(hardware.device, hardware.weight_type)

    def session(self) -> AbstractContextManager[None]:
        return self.hardware.session()

    def outputs(self, features: Features, batch_size: int | None = None) -> np.ndarray:
        return self._outputs(self.network, features, batch_size)

    def remember(self, examples: Sequence[Example]) -> None:
        """Encodes the support examples for a few-shot head. Other heads have none."""
        if support := self.task.support(examples):
            rows = self.rows(support)
            vectors, targets = self.vectors(rows.features), np.asarray(rows.targets)
            self.network.head.remember(torch.from_numpy(vectors), torch.from_numpy(targets))

    def vectors(self, features: Features) -> np.ndarray:
        """The encoder's vector for each row, as (rows, width)."""
        return self._outputs(Network(self.network.encoder, _Vectors()), features)

    def batches(self, features: Features, batch_size: int | None = None) -> list[np.ndarray]:
        """The row numbers of each batch that this process predicts on."""
        hardware, count = self.hardware, len(features.lengths)
        batches = features.in_batches(hardware.tokens_at_once)
        if batch_size:
            batches = np.split(np.concatenate(batches), range(batch_size, count, batch_size))
        return batches[hardware.rank :: hardware.processes]  # each row goes to one process

    def forward_pass(self, network: Network) -> Callable[[Any], Tensor]:
        """A function from a batch to each row's outputs, with the weights as they are now."""
        hardware = self.hardware
        self.network.eval()
        # Even a move to where it is gives a GPU's LSTM new memory, which its graphs would not see.
        if any(w.device.type != hardware.device.type for w in self.network.parameters()):
            self.network.to(hardware.device)
        if (forward := self._working) is None or forward.network is not network:
            forward = WorkingWeights(network, network.encoder.halved(), hardware)
        self._working = forward if self.is_final else None

        def per_row(batch: Any) -> Tensor:
            placed = hardware.place(batch)
            return network.head.per_row(forward(placed), placed)

        return per_row

    def in_row_order(self, batches: Sequence[np.ndarray], pieces: list[Tensor]) -> np.ndarray:
        """Joins the outputs of every process's batches into one array."""
        fetched = (piece.numpy() for piece in self.hardware.fetch(pieces))
        found = list(zip(batches, fetched, strict=True))
        indices, arrays = zip(*chain(*self.hardware.gather(found)), strict=True)
        count, widest = sum(map(len, indices)), max(array.shape[1] for array in arrays)
        outputs = np.zeros((count, widest, *arrays[0].shape[2:]), arrays[0].dtype)
        for places, array in zip(indices, arrays, strict=True):
            outputs[places, : array.shape[1]] = array
        if not np.isfinite(outputs).all():
            raise DivergedError("the model's outputs are not finite. Lower lr.")
        return outputs

    @torch.no_grad()
    def _outputs(
        self, network: Network, features: Features, batch_size: int | None = None
    ) -> np.ndarray:
        batches, forward = self.batches(features, batch_size), self.forward_pass(network)
        rounding = self.hardware.rounding(rows=0)
        return self.in_row_order(batches, [forward(features.batch(b, rounding)) for b in batches])

    def weight_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.network.state_dict().values())

    def leave_device(self) -> None:
        """Moves the weights to the host, and splits an LSTM's one GPU buffer for safetensors."""
        self._working = None
        if self.hardware.device.type != "cpu":
            self.network._apply(self.hardware.fetch)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Tied weights go in once. save_model would list their other names, in a random order.
        named = sorted(self.network.state_dict().items(), reverse=True)
        once = {(t.data_ptr() or name, t.shape): (name, t.contiguous()) for name, t in named}
        save_file(dict(once.values()), folder / WEIGHTS)
        state = {
            "max_len": self.max_len,
            "task": self.task.state(),
            "featurizer": self.featurizer.state(),
            **({"shape": shape} if (shape := self.network.encoder.shape) else {}),
        }
        (folder / STATE).write_bytes(to_json(state))  # ten times as fast as json on floats
        if self.pretrained:
            shutil.copyfile(self.pretrained.folder / "config.json", folder / "config.json")

    @classmethod
    def load(cls, blueprint: Blueprint, folder: Path, hardware: Hardware) -> Self:
        with reading_model(folder):
            task, state = blueprint.restored(folder)
            model = cls(blueprint, task, state["max_len"], hardware)
            model._take_weights(folder, state.get("shape"))
        model.is_final = True
        return model

    def _take_weights(self, folder: Path, shape: dict[str, int] | None) -> None:
        """Loads the weights. Large tensors stay memory-mapped, which saves a second for each GB."""
        network = self.network.cpu()
        if shape:
            network.encoder.take_shape(shape)
        if (folder / STOCK_WEIGHTS).exists():
            stored = _from_stock(load_file(folder / STOCK_WEIGHTS))
        else:
            stored = load_file(folder / WEIGHTS)
        network.encoder.expect_weights({name.removeprefix("encoder.") for name in stored})
        if stored.keys() == network.state_dict().keys():
            own = {name: t if t.nbytes > 2**20 else t.clone() for name, t in stored.items()}
            network.load_state_dict(own, assign=True)
        else:  # tied weights are stored once
            load_model(network, folder / WEIGHTS)


def _from_stock(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Renames the weights of an exported BERT classifier from transformers' names to duibi's."""
    head = {"head.weight": weights.pop("classifier.weight").T.contiguous()}
    head["head.bias"] = weights.pop("classifier.bias")
    return head | {name.replace("bert.", "encoder.model.", 1): t for name, t in weights.items()}
