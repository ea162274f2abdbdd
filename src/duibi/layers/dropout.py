import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """Dropout with a faster mask on the CPU, where torch's own costs a tenth of a BERT step."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        # Seeded from torch's generator, so that one state still governs a whole run.
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(-(-input.numel() // 4)).view(np.uint16)[: input.numel()]
        kept = torch.from_numpy((draws >= round(self.p * _LEVELS)).view(np.uint8))
        return input * kept.view(input.shape).to(input.dtype).mul_(1 / (1 - self.p))
