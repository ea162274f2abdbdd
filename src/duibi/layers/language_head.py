from collections.abc import Mapping

import torch
from torch import Tensor, nn


class LanguageHead(nn.Module):
    """From token states to a score for each token, through the encoder's own embeddings.

    Loading a state dict that has a `decoder.weight` unties it: it then uses that in their place.
    """

    def __init__(self, width: int, embeddings: Tensor, activation: nn.Module, eps: float) -> None:
        super().__init__()
        size, inner = embeddings.shape
        self.dense, self.activation = nn.Linear(width, inner), activation
        self.norm, self.bias = nn.LayerNorm(inner, eps), nn.Parameter(torch.zeros(size))
        self.decoder: nn.Linear | None = None
        self.register_load_state_dict_pre_hook(_untie)

    def forward(self, states: Tensor, embeddings: Tensor) -> Tensor:
        vectors = self.norm(self.activation(self.dense(states)))
        weight = embeddings if self.decoder is None else self.decoder.weight
        return nn.functional.linear(vectors, weight, self.bias)


def _untie(head: LanguageHead, weights: Mapping[str, Tensor], prefix: str, *_: object) -> None:
    if head.decoder is None and f"{prefix}decoder.weight" in weights:
        sizes = head.dense.out_features, len(head.bias)
        head.decoder = nn.utils.skip_init(nn.Linear, *sizes, bias=False, device=head.bias.device)
