"""GAN-BERT (Croce et al. 2020): the classifier also tells real texts from made-up vectors."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from duibi.layers import Batch, Dropout, Encoder, LongText
from duibi.losses import NO_TARGET
from duibi.tasks.classify import Classify
from duibi.tasks.head import Head

_DROPOUT, _LEAK = 0.2, 0.2


class Adversaries(Head):
    """The logit of the further class, made up, is fixed at 0.

    Each side's loss reaches only its own weights, so one backward pass serves both.
    """

    def __init__(self, width: int, classes: int, noise: int, loss: nn.Module) -> None:
        super().__init__()
        self.generator = nn.Sequential(*_layer(noise, width), nn.Linear(width, width))
        self.hidden, self.verdict = nn.Sequential(*_layer(width, width)), nn.Linear(width, classes)
        self.noise, self.loss = noise, loss

    def forward(self, encoder: Encoder, batch: Batch) -> Tensor:
        """In training, the discriminator's features, since the loss needs those too."""
        pooled = encoder.pool(batch).float()
        with torch.autocast(pooled.device.type, enabled=False):
            return self.hidden(pooled) if self.training else self.verdict(self.hidden(pooled))

    def cost(self, outputs: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        logits, weights = self.verdict(outputs), (batch.lengths > 0) / (batch.lengths > 0).sum()
        made = self.generator(torch.randn(len(outputs), self.noise, device=outputs.device))
        supervised = self.loss(logits, targets).where((targets != NO_TARGET).any(), 0)
        caught = softplus(self.verdict(self.hidden(made.detach())).logsumexp(dim=1)).mean()
        trusted = softplus(-logits.logsumexp(dim=1)) @ weights
        features = _held_still(self.hidden, made)
        fooled = softplus(-_held_still(self.verdict, features).logsumexp(dim=1)).mean()
        matched = (features.mean(dim=0) - weights @ outputs.detach()).square().mean()
        return supervised + caught + trusted + fooled + matched


class Gan(Classify):
    needs_one_label = True

    def __init__(self, noise: PositiveInt, long_text: LongText | None = None) -> None:
        super().__init__(long_text or "head")
        self.noise = noise

    def head(self, width: int, loss: nn.Module) -> Head:
        return Adversaries(width, len(self.labels), self.noise, loss)


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.LeakyReLU(_LEAK), Dropout(_DROPOUT)]


def _held_still(module: nn.Module, inputs: Tensor) -> Tensor:
    return functional_call(module, {k: w.detach() for k, w in module.named_parameters()}, inputs)
