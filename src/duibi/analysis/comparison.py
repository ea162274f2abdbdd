"""What `duibi compare` returns. Scores and their differences are fractions, or errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from duibi.metrics import Scale, scale_of

type Verdict = Literal["better", "worse", "cannot tell"]


@dataclass(frozen=True)
class Pair:
    """The verdict on `a`, and its score less that of `b`, with the interval of that.

    The interval is at `level`, so it leaves out 0 just when there is a verdict. With "cannot
    tell", so many seeds, test rows or splits as are `needed` would about settle a gap of this size.
    """

    a: str
    b: str
    a_name: str
    b_name: str
    difference: float
    low: float
    high: float
    p: float | None  # before Holm's correction; None where no test is possible
    verdict: Verdict
    seeds_needed: int | None
    rows_needed: int | None
    splits_needed: int | None
    metric: str
    level: float  # what p must not exceed: 0.05, or less by Holm's correction
    rows: int  # that both were scored on

    @property
    def scale(self) -> Scale:
        return scale_of(self.metric)

    @property
    def lead(self) -> tuple[float, float, float]:
        """How much better `a` is, and the interval of that."""
        sign = self.scale.sign
        low, high = sorted([sign * self.low, sign * self.high])
        return sign * self.difference, low, high

    def reversed(self) -> Pair:
        opposite: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}
        return replace(
            self,
            a=self.b,
            b=self.a,
            a_name=self.b_name,
            b_name=self.a_name,
            difference=-self.difference,
            low=-self.high,
            high=-self.low,
            verdict=opposite.get(self.verdict, self.verdict),
        )


def pairs_of(name: str, pairs: Sequence[Pair]) -> list[Pair]:
    """Each with that model as `a`."""
    own = (pair for pair in pairs if name in (pair.a_name, pair.b_name))
    return [pair if pair.a_name == name else pair.reversed() for pair in own]


@dataclass
class Group:
    """Runs that differ only in seed, fold or split. `scores` has each one's score on test.

    `mean`, `low` and `high` are over the predictions of all its folds and splits together.
    The model's tuning budget is `settings_tried`, and `total_seconds` for all of its runs.
    """

    model: str  # or the variant's name
    name: str  # the same, with the settings where the model has several rows
    settings: dict[str, str]  # those that tell it from the model's other groups
    hashes: list[str]
    seeds: list[int | None]
    folds: list[int | None]
    data_seeds: list[int]
    scores: list[float]
    mean: float
    sd: float | None
    dev: float
    unseen: float | None
    train_seconds: float  # of its quickest run
    time_trusted: bool  # not where other load may have stretched that
    peak_memory_mb: float
    rows_per_second: float | None
    mixed_environments: bool
    train_rows: int
    split: str  # "dev" where the test rows have no labels, and the scores are then dev's
    settings_tried: int
    total_seconds: float
    metric: str
    latency_ms: float | None = None
    model_mb: float | None = None
    teacher: str | None = None
    retrieval_recall: float | None = None
    shared_device: bool = False  # other runs may have slowed these
    missing: int = 0  # folds and splits that it has no finished run for
    low: float | None = None
    high: float | None = None
    unseen_scores: list[float] | None = None
    unseen_low: float | None = None
    unseen_high: float | None = None
    collapsed: list[str] = field(default_factory=list)  # hashes no better than the majority class
    from_reference: Pair | None = None
    parameters: int | None = None
    hardware: str | None = None
    lost_share: float | None = None  # of the training tokens, to max_len
    command: str | None = None  # trains these runs
    reason: str | None = None  # why it has no part in the verdict

    @property
    def scale(self) -> Scale:
        return scale_of(self.metric)

    @property
    def is_random(self) -> bool:
        return None not in self.seeds

    @property
    def lacks_seeds(self) -> bool:
        return self.is_random and len(self.seeds) == 1

    @property
    def is_idle(self) -> bool:
        return len(self.collapsed) == len(self.hashes)

    @property
    def run_names(self) -> list[str]:
        """What tells each run from the others, such as "seed 2" or "split 4, fold 1"."""
        axes = {"split": self.data_seeds, "fold": self.folds, "seed": self.seeds}
        if len(set(self.data_seeds)) == 1:
            del axes["split"]
        if self.folds == self.seeds:
            del axes["seed"]
        return [
            ", ".join(f"{axis} {x}" for axis, x in zip(axes, own, strict=True) if x is not None)
            for own in zip(*axes.values(), strict=True)
        ]

    @property
    def merit(self) -> float:
        """Its dev score, signed so that higher is better."""
        return self.scale.sign * self.dev

    @property
    def judged(self) -> tuple[float, float | None, float | None]:
        """The mean and its interval, on the rows that the verdict rests on."""
        if self.unseen is not None and self.unseen_scores:
            return self.unseen, self.unseen_low, self.unseen_high
        return self.mean, self.low, self.high


@dataclass(frozen=True)
class Cheapest:
    """The quickest to train, or the smallest, of the models shown to be within the margin."""

    model: str
    name: str
    worse_by_up_to: float  # the end of its widest interval against another model
    than: str


@dataclass(frozen=True)
class Undecided(Cheapest):
    """A cheaper model, which may or may not be within the margin, and what would tell."""

    seeds_needed: int | None
    rows_needed: int | None
    splits_needed: int | None


@dataclass(frozen=True)
class Version:
    """An earlier version of the data; or, if it has the newest's number, another split of that.

    Its models are scored by the newest labels, on the `rows` test texts that the two share.
    """

    number: int
    rows: int
    relabelled: int  # of those rows
    models: list[Group]
    pairs: list[Pair]  # among its own models
    changes: list[Pair]  # `a` is of the newest version, and `b` of this one


@dataclass(frozen=True)
class Size:
    """The models at one number of training rows, and the costliest against the best of the rest."""

    train_rows: int
    models: list[Group]
    pair: Pair | None


@dataclass
class Comparison:
    """A comparison's result. `pairs` rest on the `rows` of `split`; `apart` share none of them."""

    experiment: str
    metric: str
    models: list[Group]
    apart: list[Group]
    split: str = "test"
    rows: int = 0  # of all folds and splits
    folds: int | None = None
    splits: int = 1  # that data.seed made
    version: int = 1  # of the data that `models` were trained on, which is the newest
    earlier: list[Version] = field(default_factory=list)
    is_fair: bool = True  # not where those rows were learnt, or chose the epochs and the settings
    reference: str | None = None
    pairs: list[Pair] = field(default_factory=list)
    margin: float = 0.0  # how far behind the cheapest or smallest may be
    cheapest: Cheapest | None = None
    smallest: Cheapest | None = None
    undecided: Undecided | None = None
    sizes: list[Size] = field(default_factory=list)
    verdict: list[str] = field(default_factory=list)  # in words, the main finding first
    cautions: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)  # commands that add the missing runs

    @property
    def every_row(self) -> list[Group]:
        return [*self.models, *(g for each in self.earlier for g in each.models), *self.apart]

    @property
    def repeat(self) -> str:
        """What a model's runs differ in."""
        return "fold" if self.folds else "split" if self.splits > 1 else "seed"
