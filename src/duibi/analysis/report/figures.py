"""Which charts the report has, and what each plots. Fractions are in points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

import numpy as np

from duibi.analysis.calibration import Chances
from duibi.analysis.comparison import Comparison, Group
from duibi.analysis.groups import bundled
from duibi.analysis.judging import Findings
from duibi.analysis.report.charts import Chart, Point, Series
from duibi.analysis.saved import ScoredRun
from duibi.analysis.verdict import metric_title, title
from duibi.errors import UserError
from duibi.wording import short_key, shorten

_DURATIONS = {0.01: "0.01 s", 0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min"}
_DURATIONS |= {3600: "1 h", 36_000: "10 h", 360_000: "100 h"}
_SPEEDS = {10.0**power: f"{10**power:,}" for power in range(-2, 9)}
_MOST_MARKS = 12


def cost_charts(groups: Sequence[Group], metric: str) -> Iterator[Chart]:
    costs = [
        ("Training time", "time for one run", "train_seconds", _DURATIONS),
        ("Prediction speed", "rows a second", "rows_per_second", _SPEEDS),
        ("Model size", "MB", "model_mb", _SPEEDS),
    ]
    for name, x_title, cost, marks in costs:
        series = [
            Series(title(group.name), colour, [_scored(value, group)])
            for colour, group in enumerate(groups)
            if (value := getattr(group, cost))
        ]
        if places := [each.points[0].x for each in series]:
            first = max((mark for mark in marks if mark <= min(places)), default=0)
            last = min((mark for mark in marks if mark >= max(places)), default=max(marks))
            around = {mark: text for mark, text in marks.items() if first <= mark <= last}
            yield Chart(f"{name} and {metric_title(metric)}", x_title, series, around, True, True)


def size_chart(comparison: Comparison, colours: Mapping[str, int]) -> Chart:
    groups = [group for size in comparison.sizes for group in size.models]
    series = [
        Series(
            title(own[0].model),
            colours.get(own[0].model, 0),
            [_scored(g.train_rows, g) for g in own],
        )
        for own in bundled(groups, lambda group: group.model)
    ]
    marks = {float(size.train_rows): f"{size.train_rows:,}" for size in comparison.sizes}
    heading = f"Training rows and {metric_title(comparison.metric)}"
    return Chart(heading, "training rows", series, marks, is_log=True, has_legend=True)


def axis_charts(findings: Findings, colours: Mapping[str, int]) -> Iterator[Chart]:
    """For each swept setting of each model: every group's dev score, and their mean at a value."""
    for every in bundled(findings.every_group, lambda group: group.model):
        model, colour = every[0].model, colours.get(every[0].model, 0)
        most = max(group.train_rows for group in every)  # or a setting would get a size's credit
        groups = [group for group in every if group.train_rows == most]
        for key in sorted({key for group in groups for key in group.settings} - {"data.limit"}):
            if len(set(values := [group.settings.get(key, "null") for group in groups])) == 1:
                continue
            places, is_log = _places(set(values))
            points = [
                Point(places[v], g.scale.factor * g.dev)
                for v, g in zip(values, groups, strict=True)
            ]
            columns = bundled(sorted(points), lambda point: point.x)
            means = [Point(column[0].x, fmean(point.y for point in column)) for column in columns]
            series = [
                Series("a setting", colour, points, joined=False, faint=True),
                Series("the mean", colour, means, joined=len(places) <= _MOST_MARKS),
            ]
            marks = {place: _brief(value) for value, place in places.items()}
            yield Chart(f"{title(model)}: {short_key(key)}", short_key(key), series, marks, is_log)


def learning_charts(groups: Sequence[Group], findings: Findings) -> Iterator[Chart]:
    """A line for each run."""
    metric = findings.comparison.metric
    for colour, group in enumerate(groups):
        runs, name = [findings.runs[run] for run in group.hashes], title(group.name)
        curves = (_curve(run, f"epoch/dev_{metric}", group.scale.factor) for run in runs)
        dev = [each for each in curves if len(each) > 1]
        if losses := [each for run in runs if len(each := _curve(run, "train/loss", 1)) > 1]:
            series = [Series(name, colour, _thinned(each), dotted=False) for each in losses]
            yield Chart(f"{name}: training loss", "step", series)
        if dev:
            series = [Series(name, colour, points) for points in dev]
            yield Chart(f"{name}: {metric_title(metric)} on dev", "epoch", series)


def coverage_chart(groups: Sequence[Group], findings: Findings) -> Chart | None:
    """For each model's first seed: its accuracy on the rows that it is surest of."""
    evidence, series = findings.evidence, []
    for colour, group in enumerate(groups if evidence.spec.has_probabilities else ()):
        with suppress(UserError):
            _, covered, accuracies = _chances(group, findings).curve()
            kept = np.unique(covered.searchsorted(np.linspace(0.1, 1, 46)))
            points = [Point(100 * covered[i], 100 * accuracies[i]) for i in kept]
            series.append(Series(title(group.name), colour, points, dotted=False))
    x_title = "% of the rows answered, surest first"
    return Chart("Accuracy and coverage", x_title, series, has_legend=True) if series else None


def _chances(group: Group, findings: Findings) -> Chances:
    """The probabilities of one run for each fold, on its unseen rows if it has any."""
    runs = (findings.runs[run] for run in group.hashes)
    each = [own[0].files.chances(own[0].split) for own in bundled(runs, lambda run: run.part)]
    chances = Chances.joined(each)
    return chances if chances.in_train.all() else chances.subset(~chances.in_train)


def _scored(x: float, group: Group) -> Point:
    (mean, low, high), factor = group.judged, group.scale.factor
    return Point(x, factor * mean, low and factor * low, high and factor * high)


def _curve(run: ScoredRun, name: str, scale: float) -> list[Point]:
    with suppress(UserError):
        return [Point(step, scale * value) for step, value in run.files.curve(name)]
    return []


def _thinned(points: list[Point], most: int = 40) -> list[Point]:
    size = -(-len(points) // most)
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    return [Point(each[-1].x, fmean(point.y for point in each)) for each in stretches]


def _places(values: set[str]) -> tuple[dict[str, float], bool]:
    """A grid's values stand evenly apart; a search's many numbers stand on a scale."""
    numbers = {}
    for value in values:
        with suppress(ValueError):
            numbers[value] = float(value)
    if len(numbers) == len(values) > _MOST_MARKS:
        return numbers, 0 < 10 * min(numbers.values()) < max(numbers.values())
    ordered = sorted(values, key=lambda value: (numbers.get(value, math.inf), value))
    return {value: place for place, value in enumerate(ordered)}, False


def _brief(value: str) -> str:
    with suppress(ValueError):
        return f"{float(value):.{7 if value.isdigit() else 3}g}"
    return shorten(value.rpartition("/")[2], 16)
