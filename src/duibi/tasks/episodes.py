"""Few-shot classification by comparison with examples of each class, trained in episodes."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from duibi.data import Example, subset
from duibi.layers import Encoder, LongText, Rounding
from duibi.losses import UNSEEN
from duibi.tasks.classify import Classify
from duibi.tasks.head import Head, filled
from duibi.tasks.task import Rows, without_windows

type Ways = Annotated[int, Field(ge=2)]

_SHARPNESS = 10  # of a softmax over cosines


class Comparer(Head):
    """In training each row of an episode is in turn the query, and the others are its support."""

    keys: Tensor  # (support, width)
    classes: Tensor  # (support,)

    def __init__(self, width: int, task: Episodic, loss: nn.Module) -> None:
        super().__init__()
        self.task, self.loss = task, loss
        self.register_buffer("keys", torch.zeros(task.support_size, width))
        self.register_buffer("classes", torch.zeros(task.support_size, dtype=torch.long))

    def remember(self, vectors: Tensor, targets: Tensor) -> None:
        self.keys, self.classes = vectors.to(self.keys.device), targets.to(self.keys.device)

    def forward(self, encoder: Encoder, batch: Any) -> Tensor:
        vectors = encoder.vectors(batch).float()
        if self.training:
            return vectors
        return self._logits(
            vectors, self.keys, self.classes, len(self.task.labels), self.classes >= 0
        )

    def cost(self, outputs: Tensor, targets: Tensor, batch: Any) -> Tensor:
        others = ~torch.eye(len(targets), dtype=torch.bool, device=targets.device) & (targets >= 0)
        return self.loss(self._logits(outputs, outputs, targets, self.task.ways, others), targets)

    def read(self, queries: Tensor, keys: Tensor, shares: Tensor, visible: Tensor) -> Tensor:
        """(queries, classes). `shares`, (queries or 1, classes, support), sum to 1 in a class."""
        raise NotImplementedError

    def _logits(
        self, queries: Tensor, keys: Tensor, classes: Tensor, count: int, visible: Tensor
    ) -> Tensor:
        visible, is_real = torch.atleast_2d(visible), (classes >= 0)[:, None]
        marks = (classes == torch.arange(count, device=keys.device)[:, None]) & visible[:, None]
        with torch.autocast(keys.device.type, enabled=False):
            # An encoder's vectors all point one way, until their mean is taken off.
            centre = (keys * is_real).sum(dim=0) / is_real.sum()
            queries, keys = (nn.functional.normalize(x - centre, dim=1) for x in (queries, keys))
            logits = self.read(
                queries, keys, marks / marks.sum(2, keepdim=True).clamp(min=1), visible
            )
        return logits.masked_fill(~marks.any(dim=2), UNSEEN)


class NearestPrototype(Comparer):
    def read(self, queries: Tensor, keys: Tensor, shares: Tensor, visible: Tensor) -> Tensor:
        prototypes = shares @ keys  # (queries or 1, classes, width)
        products = (queries[:, None] @ prototypes.mT)[:, 0]
        # Half the squared distance, negated, but for a term that is the same in every class.
        return _SHARPNESS * (products - prototypes.square().sum(dim=2) / 2)


class MemoryReader(Comparer):
    def __init__(self, width: int, task: Memory, loss: nn.Module) -> None:
        super().__init__(width, task, loss)
        self.hops, self.update = task.hops, nn.Linear(2 * width, width, bias=False)
        nn.init.zeros_(self.update.weight)

    def read(self, queries: Tensor, keys: Tensor, shares: Tensor, visible: Tensor) -> Tensor:
        def attention(states: Tensor) -> Tensor:
            return (_SHARPNESS * states @ keys.T).masked_fill(~visible, UNSEEN).softmax(dim=1)

        for _ in range(self.hops):
            change = self.update(torch.cat([queries, attention(queries) @ keys], dim=1))
            queries = nn.functional.normalize(queries + change, dim=1)
        return ((attention(queries)[:, None] @ shares.mT)[:, 0] + 1e-12).log()


class Episodic(Classify):
    """A batch is an episode: `ways` classes, with as many rows of each.

    It predicts from `support` training rows of each class, or from any others that it is shown.
    """

    losses, needs_one_label = ("plain", "softmax"), True

    def __init__(self, ways: Ways, support: PositiveInt, long_text: LongText | None = None) -> None:
        super().__init__(without_windows(long_text, "This model"))
        self.ways, self.shots, self.support_size = ways, support, 0

    def fit(self, examples: Sequence[Example]) -> None:
        super().fit(examples)
        self.support_size = len(self.support(examples))

    def support(self, examples: Sequence[Example]) -> Sequence[Example]:
        return subset(examples, seed=0, limit=None, shots=self.shots)

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Any, Tensor]:
        """The rows that were drawn serve only to seed the episode."""
        draw, targets = np.random.default_rng(indices), np.asarray(rows.targets)
        chosen = draw.permutation(len(self.labels))[: min(self.ways, max(rounding.rows // 2, 2))]
        each = max(rounding.rows // len(chosen), 2)
        # A class of one row meets itself, under another dropout.
        members = (draw.permutation(np.flatnonzero(targets == number)) for number in chosen)
        episode = [np.resize(own, np.clip(len(own), 2, each)) for own in members]
        rounding = rounding._replace(rows=max(rounding.rows, 4))
        places = np.arange(len(chosen)).repeat(list(map(len, episode)))
        return rows.features.batch(np.concatenate(episode), rounding), filled(places, rounding.rows)

    def state(self) -> dict[str, Any]:
        return super().state() | {"support_size": self.support_size}

    def restore(self, state: dict[str, Any]) -> None:
        self.support_size = state["support_size"]
        super().restore({"labels": state["labels"]})


class Prototypes(Episodic):
    """The class whose mean vector is nearest (Snell et al. 2017)."""

    def head(self, width: int, loss: nn.Module) -> Head:
        return NearestPrototype(width, self, loss)


class Memory(Episodic):
    """A query reads the support `hops` times, changing as it does, and then reads its labels.

    As in memory networks (Sukhbaatar et al. 2015) and matching networks (Vinyals et al. 2016).
    """

    def __init__(
        self, ways: Ways, support: PositiveInt, hops: PositiveInt, long_text: LongText | None = None
    ) -> None:
        super().__init__(ways, support, long_text)
        self.hops = hops

    def head(self, width: int, loss: nn.Module) -> Head:
        return MemoryReader(width, self, loss)
