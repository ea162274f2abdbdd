from duibi.layers import Encoder, Encoding, SparseBatch


class Sparse(Encoder):
    """Hands the features to the head as they are, which makes the head a logistic regression."""

    precisions = ("fp64",)
    uses_gpu = False

    def __init__(self, size: int) -> None:
        super().__init__()
        self.width = size

    def forward(self, batch: SparseBatch) -> Encoding:
        return Encoding(tokens=None, pooled=batch)
