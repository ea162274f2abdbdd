"""The head that marks an answer's start and end, and judges whether the row holds one at all."""

import torch
from torch import Tensor, nn

from duibi.layers import Batch, Encoder
from duibi.losses import NO_TARGET, UNSEEN
from duibi.tasks.head import Head


class Reader(Head):
    """A row without the answer points at its first token."""

    def __init__(self, width: int, loss: nn.Module) -> None:
        super().__init__()
        self.ends, self.judge, self.loss = nn.Linear(width, 2), nn.Linear(width, 1), loss
        for weight in self.judge.parameters():  # so that it leaves a pretrained reader as it was
            nn.init.zeros_(weight)

    def start_from(self, encoder: Encoder) -> None:
        encoder.start_head("qa_outputs", self.ends)

    def forward(self, encoder: Encoder, batch: Batch) -> Tensor:
        """(rows, width, 3): each token as the start, as the end, and as a sign of an answer."""
        states, grid = encoder.tokens(batch).float(), batch.grid()
        with torch.autocast(states.device.type, enabled=False):
            scores = grid.pad(torch.cat([self.ends(states), self.judge(states)], dim=1))
        is_open = (grid.mask & (grid.pad(batch.segments) == 1)) | (grid.steps == 0)
        return scores.masked_fill(~is_open[..., None], UNSEEN)

    def cost(self, outputs: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        (start, end, signs), (first, last) = outputs.unbind(-1), targets.unbind(-1)
        verdicts = nn.functional.pad(signs.amax(1, keepdim=True), (1, 0))
        holds = torch.where(first == NO_TARGET, NO_TARGET, (first > 0).long())
        return (self.loss(start, first) + self.loss(end, last)) / 2 + self.loss(verdicts, holds)
