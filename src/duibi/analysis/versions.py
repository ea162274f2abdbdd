"""Which runs were trained on the same version of the data, cut in the same way."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from duibi.analysis.groups import CAPS, REPEATS, bundled
from duibi.analysis.saved import ScoredRun
from duibi.digests import digest_data
from duibi.errors import UserError

_NOT_OF_THE_CUT = ("data.train", "data.unlabelled", "data.documents", *CAPS, *REPEATS)


@dataclass
class _Version:
    runs: list[ScoredRun] = field(default_factory=list)
    digests: dict[Hashable, str] = field(default_factory=dict)  # by what they are of
    scored_on: set[str] = field(default_factory=set)
    cuts: set[Hashable] = field(default_factory=set)

    def admits(self, run: ScoredRun, digests: dict[Hashable, str]) -> bool:
        """A run with the same test rows, or another data.seed, unless a digest says otherwise."""
        is_linked = not self.runs or run.scored_on in self.scored_on or _cut(run) in self.cuts
        return is_linked and all(self.digests.get(of, d) == d for of, d in digests.items())

    def add(self, run: ScoredRun, digests: dict[Hashable, str]) -> None:
        self.runs.append(run)
        self.digests |= digests
        self.scored_on.add(run.scored_on)
        self.cuts.add(_cut(run))


def by_version(runs: Sequence[ScoredRun]) -> list[list[ScoredRun]]:
    """The runs of each version of the data, newest first. A setting's splits become one group."""
    runs = _whatever_the_order(runs)
    trained = _training_digests(runs) if any(run.source is None for run in runs) else {}
    versions: list[_Version] = []
    for run in runs:
        digests = _digests(run, trained.get(_training(run)))
        if not (own := next((each for each in versions if each.admits(run, digests)), None)):
            versions.append(own := _Version())
        own.add(run, digests)
    return [_over_splits(version.runs) for version in versions]


def version_numbers(
    versions: Sequence[Sequence[ScoredRun]], runs: Sequence[ScoredRun]
) -> list[int]:
    """Each version's number, from 1. The same rows keep their number, however they were cut."""
    sources = [own[0].source or place for place, own in enumerate(versions)]
    of_run = {run.hash: each for each, own in zip(sources, versions, strict=True) for run in own}
    oldest_first = list(dict.fromkeys(of_run[run.hash] for run in reversed(runs)))
    return [oldest_first.index(source) + 1 for source in sources]


def model_settings(run: ScoredRun) -> Hashable:
    """A key that is equal for runs of one setting, on any data."""
    own = (key for key in run.settings if key in CAPS or not key.startswith(("data", "seed")))
    return run.model, _values(run, own)


def _whatever_the_order(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """The runs, with one `scored_on` for files that were only sorted anew."""
    newest: dict[Hashable, str] = {}
    return [
        replace(run, scored_on=newest.setdefault((_cut(run), run.data_seed), run.scored_on))
        if run.source
        else run
        for run in runs
    ]


def _cut(run: ScoredRun) -> Hashable:
    """The rows that were read, and how they were cut, but for data.seed."""
    keys = (key for key in run.settings if key.startswith("data") and key not in _NOT_OF_THE_CUT)
    return run.source or run.settings.get("data.train"), _values(run, keys)


def _training(run: ScoredRun) -> Hashable:
    """A key that is equal for runs that are known to have the same training rows."""
    return _cut(run) if run.source else run.group, _subset(run)


def _subset(run: ScoredRun) -> Hashable:
    return run.data_seed, run.fold, _values(run, CAPS)


def _training_digests(runs: Sequence[ScoredRun]) -> dict[Hashable, str]:
    digests = {}
    for run, *_ in bundled(runs, _training):
        with suppress(UserError):
            digests[_training(run)] = run.files.digests()["train"]
    return digests


def _digests(run: ScoredRun, trained: str | None) -> dict[Hashable, str]:
    """The digests that a run's version must agree with. A variant may have a file of its own."""
    digests: dict[Hashable, str | None] = {("scored on", run.data_seed): run.scored_on}
    for owner in (run.variants, run.settings.get("data.train")):
        digests |= {("source", owner): run.source, ("train", owner, _subset(run)): trained}
    return {of: digest for of, digest in digests.items() if digest}


def _over_splits(runs: list[ScoredRun]) -> list[ScoredRun]:
    """The runs, with one group for those whose settings differ only in data.seed."""
    if len({run.data_seed for run in runs}) == 1:
        return runs
    names: dict[str, str] = {}
    for alike in bundled(runs, lambda run: (model_settings(run), _cut(run), run.data_seed)):
        # Equal settings can still be two groups, as when a checkpoint was replaced.
        for age, group in enumerate(dict.fromkeys(run.group for run in alike)):
            names.setdefault(group, digest_data([model_settings(alike[0]), _cut(alike[0]), age]))
    return [replace(run, group=names[run.group]) for run in runs]


def _values(run: ScoredRun, keys: Iterable[str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, run.settings[key]) for key in keys if key in run.settings))
