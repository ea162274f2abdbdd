from torch import Tensor, nn

from duibi.losses.distances import Squared
from duibi.losses.softmax_loss import log_chances
from duibi.losses.terms import NO_TARGET


class Distilled(nn.Module):
    """Mixes a loss on the labels with one on the teacher's outputs, which follow them.

    The teacher's part is `share` of the loss (Hinton et al. 2015).
    """

    def __init__(self, loss: nn.Module, temperature: float, share: float, is_value: bool) -> None:
        super().__init__()
        self.loss, self.temperature, self.share = loss, temperature, share
        self.squared = Squared() if is_value else None

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        own, taught = targets.split([targets.shape[1] - outputs.shape[1], outputs.shape[1]], dim=1)
        is_real, labelled = taught[:, 0] != NO_TARGET, (own[:, 0] != NO_TARGET).sum()
        if self.squared:
            soft = self.squared(outputs, taught)
        else:
            is_multi = own.shape[1] == outputs.shape[1] > 1
            ours, theirs = (log_chances(x / self.temperature, is_multi) for x in (outputs, taught))
            divergences = (theirs.exp() * (theirs - ours)).flatten(1).sum(dim=1)
            # Its gradient shrinks with the square of the temperature.
            soft = self.temperature**2 * (divergences * is_real).sum() / is_real.sum()
            own = own if is_multi else own[:, 0].long()
        hard = self.loss(outputs, own).where(labelled > 0, 0) * labelled / is_real.sum()
        return self.share * soft + (1 - self.share) * hard
