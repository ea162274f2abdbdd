import torch
from torch import Tensor, nn


class LanguageHead(nn.Module):
    """From token states to a score for each token, through the encoder's own embeddings."""

    def __init__(self, width: int, embeddings: Tensor, activation: nn.Module, eps: float) -> None:
        super().__init__()
        size, inner = embeddings.shape
        self.dense, self.activation = nn.Linear(width, inner), activation
        self.norm, self.bias = nn.LayerNorm(inner, eps), nn.Parameter(torch.zeros(size))

    def forward(self, states: Tensor, embeddings: Tensor) -> Tensor:
        vectors = self.norm(self.activation(self.dense(states)))
        return nn.functional.linear(vectors, embeddings, self.bias)
