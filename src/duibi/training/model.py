"""A trained model: how it is put together, predicts, and goes to and from a folder."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic_core import to_json
from safetensors import SafetensorError
from safetensors.torch import load_file, load_model, save_model
from torch import Tensor, nn

from duibi.data import Checkpoint, Example
from duibi.errors import DivergedError, UserError
from duibi.layers import Encoder, Features, Featurizer
from duibi.tasks import Head, Rows, Task
from duibi.training import STATE, WEIGHTS
from duibi.training.hardware import Hardware
from duibi.training.weights import WorkingWeights


@dataclass(frozen=True)
class Blueprint:
    """Makers of a model's parts, with their settings already bound."""

    task: Callable[[], Task]
    featurizer: Callable[[], Featurizer]
    encoder: Callable[[int], Encoder]
    loss: Callable[[], nn.Module]
    pretrained: Checkpoint | None = None

    def task_for(self, featurizer: Featurizer) -> Task:
        """A new task, with the featurizer told what that needs."""
        task = self.task().baseline() if featurizer.is_blind else self.task()
        if task.needs_offsets and not featurizer.can_locate:
            raise UserError(
                "This task needs to know where each token stands, which this model's features do "
                "not say. Give model=baseline, the cheap one here, or model=lstm or model=bert."
            )
        task.featurizer, featurizer.locates = featurizer, task.needs_offsets
        featurizer.writes = task.writes
        return task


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


class Model:
    def __init__(
        self,
        blueprint: Blueprint,
        task: Task,
        featurizer: Featurizer,
        max_len: int | None,
        hardware: Hardware,
    ) -> None:
        """`task` and `featurizer` are fitted; the weights are those that training starts from."""
        self.task, self.featurizer, self.max_len = task, featurizer, max_len
        self.pretrained, self.hardware = blueprint.pretrained, hardware
        encoder = blueprint.encoder(featurizer.size)
        if encoder.is_frozen and (task.needs_offsets or task.writes):
            raise UserError("A frozen encoder gives one vector for a text. Give model=bert.")
        if featurizer.paired:
            encoder.expect_pairs()
        self.network = Network(encoder, task.head(encoder.width, blueprint.loss()))
        self.network.head.start_from(encoder)
        self.network.to(hardware.device, hardware.weight_type)

    def rows(self, examples: Sequence[Example]) -> Rows:
        pieces = self.task.pieces(examples, is_training=False)
        return self.task.rows(pieces, self.task.features(pieces.examples, False), self.max_len)

    def predict(
        self, examples: Sequence[Example], rows: Rows, batch_size: int | None = None
    ) -> list[Example]:
        outputs = self._outputs(self.network, rows.features, batch_size)
        return self.task.decode(examples, rows, outputs)

    def vectors(self, features: Features) -> np.ndarray:
        """(rows, width)"""
        return self._outputs(Network(self.network.encoder, _Vectors()), features)

    @torch.no_grad()
    def _outputs(
        self, network: Network, features: Features, batch_size: int | None = None
    ) -> np.ndarray:
        hardware, count = self.hardware, len(features.lengths)
        batches = features.in_batches(hardware.tokens_at_once)
        if batch_size:
            batches = np.split(np.concatenate(batches), range(batch_size, count, batch_size))
        self.network.eval()
        # Even a move to where it is gives a GPU's LSTM new memory, which its graphs would not see.
        if any(w.device.type != hardware.device.type for w in self.network.parameters()):
            self.network.to(hardware.device)
        forward = WorkingWeights(network, network.encoder.halved(), hardware)
        ours = batches[hardware.rank :: hardware.processes]  # each row goes to one process
        packed = (hardware.place(features.batch(each, hardware.rounding(rows=0))) for each in ours)
        pieces = hardware.fetch([network.head.per_row(forward(batch), batch) for batch in packed])
        found = [(indices, piece.numpy()) for indices, piece in zip(ours, pieces, strict=True)]
        indices, arrays = zip(*chain(*hardware.gather(found)), strict=True)
        widest = max(array.shape[1] for array in arrays)
        outputs = np.zeros((count, widest, *arrays[0].shape[2:]), arrays[0].dtype)
        for places, array in zip(indices, arrays, strict=True):
            outputs[places, : array.shape[1]] = array
        if not np.isfinite(outputs).all():
            raise DivergedError("the model's outputs are not finite. Lower lr.")
        return outputs

    def weight_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.network.state_dict().values())

    def leave_device(self) -> None:
        """Also parts an LSTM's weights, which on a GPU are one buffer that safetensors refuses."""
        if self.hardware.device.type != "cpu":
            self.network._apply(self.hardware.fetch)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_model(self.network, str(folder / WEIGHTS))
        state = {
            "max_len": self.max_len,
            "task": self.task.state(),
            "featurizer": self.featurizer.state(),
        }
        (folder / STATE).write_bytes(to_json(state))  # ten times as fast as json on floats
        if self.pretrained:
            shutil.copyfile(self.pretrained.folder / "config.json", folder / "config.json")

    @classmethod
    def load(cls, blueprint: Blueprint, folder: Path, hardware: Hardware) -> Self:
        try:
            state = json.loads((folder / STATE).read_text(encoding="utf-8"))
            task = blueprint.task_for(featurizer := blueprint.featurizer())
            task.restore(state["task"])
            featurizer.restore(state["featurizer"])
            model = cls(blueprint, task, featurizer, state["max_len"], hardware)
            _load_weights(model.network.cpu(), folder / WEIGHTS)
        except (OSError, ValueError, SafetensorError) as error:
            raise UserError(
                f"The model in {folder} is damaged or incomplete ({error}). "
                "Delete its run in the MLflow UI, and train it again."
            ) from error
        return model


def _load_weights(network: Network, file: Path) -> None:
    """Large tensors stay mapped from the file, since filling new memory takes a second a GB."""
    stored = {name: t if t.nbytes > 2**20 else t.clone() for name, t in load_file(file).items()}
    if stored.keys() == network.state_dict().keys():
        network.load_state_dict(stored, assign=True)
    else:  # tied weights are stored once
        load_model(network, file)
