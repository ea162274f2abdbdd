from torch import Tensor

from duibi.data import Checkpoint
from duibi.encoders.bert import Bert
from duibi.layers import Batch, Encoder, Encoding


class Frozen(Encoder):
    """A pretrained encoder that is not trained: a text's vector is the mean of its tokens'."""

    precisions, is_frozen = Bert.precisions, True

    def __init__(self, size: int, pretrained: Checkpoint) -> None:
        super().__init__()
        self.bert = Bert(size, pretrained, dropout=0).requires_grad_(False)
        self.width = self.bert.width

    def forward(self, batch: Batch | Tensor) -> Encoding:
        """Training hands it back the vectors that it gave beforehand."""
        return Encoding(None, batch if isinstance(batch, Tensor) else self.bert.vectors(batch))

    def halved(self) -> list[Tensor]:
        return self.bert.halved()
