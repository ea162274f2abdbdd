from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from duibi.errors import UserError
from duibi.layers import Batch, Encoder, Encoding, max_pool


class Padded(Encoder):
    """Wraps an ordinary `nn.Module` that knows nothing of packing.

    `module(size)` makes it, with a `width`. Its `forward(ids, mask)` gets two (rows, length)
    tensors of real rows only, padded on the right with id 0, where `mask` is False. It returns
    (rows, width) vectors or (rows, length, width) token states; or a pair of those and a term to
    add to the loss.
    """

    def __init__(self, size: int, module: Callable[[int], Any]) -> None:
        super().__init__()
        self.module = module(size)
        if not isinstance(width := getattr(self.module, "width", None), int):
            raise UserError(
                f"{type(self.module).__name__} has no width. "
                "Set self.width to the size of the vectors that its forward returns."
            )
        self.width = width
        self._extra: Tensor | float = 0.0

    def forward(self, batch: Batch) -> Encoding:
        lengths, grid = batch.lengths, batch.grid()
        real = slice(int((lengths > 0).sum())), slice(int(lengths.max()))
        output = self.module((grid.pad(batch.ids) * grid.mask)[real], grid.mask[real])
        pooled, self._extra = output if isinstance(output, tuple) else (output, 0.0)
        if pooled.ndim == 3:
            missing = batch.width - pooled.shape[1], len(lengths) - len(pooled)
            tokens = batch.unpad(pad(pooled, (0, 0, 0, missing[0], 0, missing[1])))
            return Encoding(tokens, max_pool(tokens, grid))
        return Encoding(tokens=None, pooled=pad(pooled, (0, 0, 0, len(lengths) - len(pooled))))

    def extra_loss(self) -> Tensor | float:
        extra, self._extra = self._extra, 0.0
        return extra
