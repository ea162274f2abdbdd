"""BiDAF (Seo et al. 2017): LSTMs before and after the attention."""

from pydantic import PositiveInt
from torch import Tensor

from duibi.encoders.attention_flow import AttentionFlow
from duibi.encoders.lstm import Lstm
from duibi.layers import Batch, BiLstm, Share
from duibi.losses import UNSEEN


class Bidaf(AttentionFlow):
    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        hidden: PositiveInt,
        layers: PositiveInt,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        reader = Lstm(size, embedding, hidden, 1, dropout, token_dropout)
        super().__init__(reader, (BiLstm(2 * hidden, hidden) for _ in range(layers)), dropout)

    def gist(self, likeness: Tensor, in_passage: Tensor, states: Tensor, batch: Batch) -> Tensor:
        weights = likeness.amax(-1).masked_fill(~in_passage, UNSEEN).softmax(-1)
        return (weights[:, None] @ states)[:, 0].index_select(0, batch.owners)
