"""What `duibi compare` returns. Scores and their differences are fractions, or errors."""

from dataclasses import dataclass, field
from typing import Literal

from duibi.metrics import Scale, scale_of

type Verdict = Literal["better", "worse", "cannot tell"]


@dataclass(frozen=True)
class Pair:
    """The verdict on `a`, and its score less that of `b`, with the 95% interval of that.

    With "cannot tell", `seeds_needed` and `rows_needed` would about settle a gap of this size.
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
    metric: str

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
        sides = self.b, self.a, self.b_name, self.a_name
        gap = -self.difference, -self.high, -self.low
        verdict = opposite.get(self.verdict, self.verdict)
        return Pair(*sides, *gap, self.p, verdict, self.seeds_needed, self.rows_needed, self.metric)


@dataclass
class Group:
    """Runs that differ only in seed. `mean`, `sd`, `scores`, `low` and `high` are on test.

    The model's tuning budget is `settings_tried`, and `total_seconds` for all of its runs.
    """

    model: str  # or the variant's name
    name: str  # the same, with the settings where the model has several rows
    settings: dict[str, str]  # those that tell it from the model's other groups
    hashes: list[str]
    seeds: list[int | None]
    scores: list[float]
    mean: float
    sd: float | None
    dev: float
    unseen: float | None
    train_seconds: float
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
    def merit(self) -> float:
        """On dev; higher is better."""
        return self.scale.sign * self.dev

    @property
    def judged(self) -> tuple[float, float | None, float | None]:
        """The mean and its interval, on the rows that the verdict rests on."""
        if self.unseen is not None and self.unseen_scores:
            return self.unseen, self.unseen_low, self.unseen_high
        return self.mean, self.low, self.high


@dataclass(frozen=True)
class Cheapest:
    """The quickest to train, or the smallest, of the models that no other is shown to beat."""

    model: str
    name: str
    worse_by_up_to: float  # the end of its widest interval against another model
    than: str


@dataclass(frozen=True)
class Size:
    """The models at one number of training rows, and the costliest against the best of the rest."""

    train_rows: int
    models: list[Group]
    pair: Pair | None


@dataclass
class Comparison:
    """`pairs` rest on the `rows` of `split`. `apart` holds groups that were scored on others."""

    experiment: str
    metric: str
    models: list[Group]
    apart: list[Group]
    split: str = "test"
    rows: int = 0
    is_fair: bool = True  # not where those rows were learnt, or chose the epochs and the settings
    reference: str | None = None
    pairs: list[Pair] = field(default_factory=list)
    cheapest: Cheapest | None = None
    smallest: Cheapest | None = None
    sizes: list[Size] = field(default_factory=list)
    verdict: list[str] = field(default_factory=list)  # in words, the main finding first
    cautions: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)  # commands that add the missing seeds
