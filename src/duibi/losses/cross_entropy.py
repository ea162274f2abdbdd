from torch import Tensor, nn

NO_TARGET = -100  # marks the rows that fill up a short batch


class CrossEntropy(nn.Module):
    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(logits, targets, ignore_index=NO_TARGET)
