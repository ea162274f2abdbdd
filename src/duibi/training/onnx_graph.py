"""A network as an ONNX graph over padded rows, in 32 bits or with 8-bit weights."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from duibi.errors import UserError, first_line
from duibi.layers import Batch, SparseRows
from duibi.training.model import Model
from duibi.training.onnx_model import padded_inputs

_MOST_BYTES = 2**31 - 2**26  # of one protobuf file


class _Bags(NamedTuple):
    """Stands in for a sparse matrix on the left of `@`."""

    ids: Tensor
    values: Tensor

    def __matmul__(self, weights: Tensor) -> Tensor:
        return (self.values[:, None] @ nn.functional.embedding(self.ids, weights))[:, 0]


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, make_batch: Any) -> None:
        super().__init__()
        self.network, self.make_batch = network, make_batch

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self.network(self.make_batch(*inputs))


def write_graph(model: Model, features: Any, file: Path) -> None:
    """Writes the network as an ONNX graph, traced on any rows' `features`."""
    is_sparse = isinstance(features, SparseRows)
    network = deepcopy(model.network).float() if is_sparse else model.network
    if sum(weight.nbytes for weight in network.parameters()) > _MOST_BYTES:
        raise UserError("--onnx takes a model of up to 2 GB. Prune or distil this one first.")
    # A size of 1, or two equal ones, would be taken for a rule.
    longest = int(features.lengths.argmax())
    inputs = padded_inputs(features, np.full(2 + (features.lengths[longest] == 2), longest))
    sizes = {0: torch.export.Dim("rows"), 1: torch.export.Dim("width")}
    try:
        with _quiet():
            program = torch.onnx.export(
                _Graph(network, _Bags if is_sparse else Batch.padded).eval(),
                (list(map(torch.from_numpy, inputs.values())),),
                input_names=list(inputs),
                output_names=["logits"],
                dynamic_shapes=([sizes] * len(inputs),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = first_line(error.__cause__ or error)
        raise UserError(
            f"This model has no ONNX form ({reason}). Export it without --onnx."
        ) from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(file, external_data=False)


def quantize(file: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(file)
    del graph.graph.value_info[:]  # the quantizer would find the traced shapes at odds with its own
    with _quiet():
        # Without VNNI, the sum of two full-range products overflows.
        quantize_dynamic(graph, file, per_channel=True, reduce_range=True)


@contextmanager
def _quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
