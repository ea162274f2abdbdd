"""Hydra's sweeps as Optuna's distributions, and a trial's values as overrides again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from hydra.errors import HydraException
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from duibi.config.compose import Composer
from duibi.config.overrides import parse_overrides
from duibi.errors import UserError
from duibi.schema.settings import split_override

_INSIDE = 1e-6  # of an interval's width


@dataclass(frozen=True)
class Dimension:
    key: str  # with Hydra's prefix, if it has one
    distribution: BaseDistribution
    values: Sequence[Any] | None  # an interval of real numbers has no list
    spelled: Mapping[Any, str] = field(default_factory=dict)  # each choice's override

    def override(self, value: Any) -> str:
        if self.spelled:
            return self.spelled[value]
        if self.values and isinstance(value, float):  # Optuna's steps have rounding errors
            value = min(self.values, key=lambda each: abs(each - value))
        return f"{self.key}={value}"

    def extremes(self) -> Sequence[Any]:
        """Each choice, or both ends. An interval's very ends are never drawn, so may be illegal."""
        if self.values:
            return self.values if self.spelled else (self.values[0], self.values[-1])
        assert isinstance(self.distribution, FloatDistribution)
        low, high = self.distribution.low, self.distribution.high
        return low + (high - low) * _INSIDE, high - (high - low) * _INSIDE


class SearchSpace:
    """The distributions that a search draws from. Of two overrides of a key, the later counts."""

    def __init__(self, overrides: Sequence[str], composer: Composer) -> None:
        self._overrides = {split_override(override)[0]: override for override in overrides}
        parsed = parse_overrides(list(self._overrides.values()))
        self._dimensions = {
            name: _dimension(override, composer)
            for name, override in zip(self._overrides, parsed, strict=True)
            if override.is_sweep_override()
        }
        if not self._dimensions:
            raise UserError(
                "Optuna has nothing to choose. Give a range, as in 'lr=interval(0.001,0.01)'."
            )
        self.fixed = frozenset(self._overrides.keys() - self._dimensions)
        self.distributions = {name: each.distribution for name, each in self._dimensions.items()}

    def overrides(self, values: Mapping[str, Any]) -> list[str]:
        chosen = {name: each.override(values[name]) for name, each in self._dimensions.items()}
        return list((self._overrides | chosen).values())

    def extremes(self) -> Iterator[list[str]]:
        """The overrides of some trials that between them reach the ends of every range."""
        extremes = {name: each.extremes() for name, each in self._dimensions.items()}
        for n in range(max(map(len, extremes.values()))):
            yield self.overrides({name: ends[n % len(ends)] for name, ends in extremes.items()})

    def grid(self) -> dict[str, Sequence[Any]]:
        grid = {}
        for name, each in self._dimensions.items():
            if each.values is None:
                raise UserError(
                    f"{self._overrides[name]} has no steps for the grid sampler. "
                    "Use range() or choice()."
                )
            grid[name] = each.values
        return grid


def _dimension(override: Override, composer: Composer) -> Dimension:
    key, sweep = override.get_key_element(), override.value()
    try:
        if isinstance(sweep, IntervalSweep):
            return _interval(key, sweep)
        if isinstance(sweep, RangeSweep) and not sweep.shuffle:
            return _range(key, sweep)
        return _choice(override, composer)
    except (ValueError, HydraException) as error:
        raise UserError(f"{override.input_line} cannot be searched: {error}.") from error


def _interval(key: str, sweep: IntervalSweep) -> Dimension:
    low, high, log = sweep.start, sweep.end, "log" in sweep.tags
    assert low is not None
    assert high is not None
    if not -math.inf < low <= high < math.inf:
        raise ValueError("give two finite ends, the lower one first")
    if log and low <= 0:
        raise ValueError("a log scale must begin above 0")
    if isinstance(low, int) and isinstance(high, int):
        return Dimension(key, IntDistribution(low, high, log=log), range(low, high + 1))
    return Dimension(key, FloatDistribution(low, high, log=log), None)


def _range(key: str, sweep: RangeSweep) -> Dimension:
    """Hydra's range() as a dimension. It leaves out its stop, as in a grid."""
    if not sweep.step:
        raise ValueError("its step is 0")
    if "log" in sweep.tags:
        raise ValueError("a log scale needs interval(), or int(interval()) for whole numbers")
    steps = sweep.range()
    values: Sequence[Any] = steps if isinstance(steps, range) else list(steps)
    if not values:
        raise ValueError("it has no values")
    # Optuna would drop a last step that fell short by a rounding error.
    low, high = sorted((_rounded(values[0]), _rounded(values[-1])))
    step: Any = abs(sweep.step)
    kind = IntDistribution if isinstance(steps, range) else FloatDistribution
    return Dimension(key, kind(low, high, step=step), values)


def _rounded(number: Any) -> Any:
    return float(f"{number:.12g}") if isinstance(number, float) else number


def _choice(override: Override, composer: Composer) -> Dimension:
    choices = [run[0] for run in composer.grid([str(override.input_line)])]
    if getattr(override.value(), "shuffle", False):
        choices.sort()  # or no seed could repeat the search
    spelled = {_storable(each): str(each.input_line) for each in parse_overrides(choices)}
    values = list(spelled)
    return Dimension(override.get_key_element(), CategoricalDistribution(values), values, spelled)


def _storable(choice: Override) -> Any:
    value = choice.value()
    return choice.get_value_string() if isinstance(value, list | dict) else value
