"""An exported model, run by ONNX Runtime. It needs no torch."""

from pathlib import Path

import numpy as np

from duibi.errors import UserError
from duibi.layers import Features, SparseRows, TokenRows, by_length
from duibi.training import ONNX
from duibi.training.answering import Answering, Outline, reading_model

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
SPARSE_INPUTS = ("feature_ids", "feature_values")
_CELLS_AT_ONCE = {TokenRows: 512, SparseRows: 16_384}


class OnnxModel(Answering):
    def __init__(self, outline: Outline, folder: Path, threads: int | None) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise UserError(
                f"{folder / ONNX} needs onnxruntime. Install the folder's requirements.txt."
            ) from error
        with reading_model(folder):
            task, state = outline.restored(folder)
        super().__init__(task, state["max_len"])
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads or 0, 3
        self.graph = onnxruntime.InferenceSession(folder / ONNX, options, ["CPUExecutionProvider"])

    def outputs(self, features: Features, batch_size: int | None = None) -> np.ndarray:
        assert isinstance(features, TokenRows | SparseRows)
        batches = by_length(features.lengths.clip(1), _CELLS_AT_ONCE[type(features)])
        wanted = {each.name for each in self.graph.get_inputs()}
        found = [
            self.graph.run(None, {name: x for name, x in inputs.items() if name in wanted})[0]
            for inputs in (padded_inputs(features, rows) for rows in batches)
        ]
        return np.concatenate(found)[np.argsort(np.concatenate(batches))]


def padded_inputs(features: TokenRows | SparseRows, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each is (rows, width), padded on the right with 0."""
    starts = features.rows.starts if isinstance(features, TokenRows) else features.matrix.indptr
    lengths = starts[rows + 1] - starts[rows]
    steps = np.arange(max(lengths.max(), 1))
    mask = steps < lengths[:, None]

    def padded(values: np.ndarray, kind: type) -> np.ndarray:
        cells = np.zeros(mask.shape, kind)
        cells[mask] = values[(starts[rows, None] + steps)[mask]]
        return cells

    if isinstance(features, SparseRows):
        arrays = [
            padded(features.matrix.indices, np.int64),
            padded(features.matrix.data, np.float32),
        ]
        return dict(zip(SPARSE_INPUTS, arrays, strict=True))
    marks = (
        [mask]
        if features.seconds is None
        else [mask, mask & (steps >= features.seconds[rows, None])]
    )
    arrays = [padded(features.rows.ids, np.int64), *(each.astype(np.int64) for each in marks)]
    return dict(zip(TOKEN_INPUTS, arrays, strict=False))
