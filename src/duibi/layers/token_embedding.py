from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from duibi.text import UNKNOWN

type Share = Annotated[float, Field(ge=0, lt=1)]


class TokenEmbedding(nn.Embedding):
    """In training it hides a share of the tokens, as if they were unknown."""

    def __init__(self, size: int, width: int, token_dropout: float) -> None:
        super().__init__(size, width)
        nn.init.normal_(self.weight, std=0.1)  # the default of 1 drowns what is learnt
        self.token_dropout = token_dropout

    def look_up(self, ids: Tensor) -> Tensor:
        if self.training and self.token_dropout:
            hidden = torch.rand(len(ids), device=ids.device) < self.token_dropout
            ids = ids.masked_fill(hidden, UNKNOWN)
        return self(ids)
