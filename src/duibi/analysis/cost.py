"""Times of training: which to believe, and how two models' compare."""

from collections.abc import Sequence

from duibi.analysis.comparison import Group
from duibi.analysis.saved import ScoredRun
from duibi.wording import roughly

_NOISE, _NOISE_SECONDS = 1.25, 1.0  # what the time of one piece of work varies by
_UNDER_LOAD = 20  # the same, for threads that wait for each other on a busy machine
_WARM_UP_SECONDS = 10  # that a process's first run may take longer


def training_time(runs: Sequence[ScoredRun]) -> tuple[float, bool]:
    """The shortest, since other load only ever adds to a time; and whether to trust it."""
    quickest, *others = sorted(runs, key=lambda run: run.metrics["cost/train_seconds"])
    seconds, *longer = (run.metrics["cost/train_seconds"] for run in (quickest, *others))
    was_slowed = {"cost/busy_machine", "cost/shared_device"} & quickest.metrics.keys()
    is_erratic = bool(longer) and longer[0] > max(1.5 * seconds, seconds + _WARM_UP_SECONDS)
    return seconds, not (was_slowed or is_erratic)


def cost_alike(a: Group, b: Group) -> bool:
    """Whether two groups' training times differ by no more than timing varies."""
    quicker, slower = sorted([a, b], key=lambda group: group.train_seconds)
    seconds, noise = quicker.train_seconds, _NOISE if slower.time_trusted else _UNDER_LOAD
    return slower.train_seconds < max(noise * seconds, seconds + _NOISE_SECONDS)


def cost_in_words(a: Group, b: Group) -> str:
    """How the cost of `a` compares with that of `b`: to predict for a student, else to train."""
    verb, ratio = "trains", max(a.train_seconds, 0.001) / max(b.train_seconds, 0.001)
    is_alike, longer = cost_alike(a, b), "longer"
    if (a.teacher or b.teacher) and a.rows_per_second and b.rows_per_second:
        verb, ratio, longer = "predicts", b.rows_per_second / a.rows_per_second, "slower"
        is_alike = 1 / _NOISE < ratio < _NOISE
    way, factor = (longer, ratio) if ratio > 1 else ("faster", 1 / ratio)
    if not (a.time_trusted and b.time_trusted):
        is_clear = not is_alike and (verb == "trains" or factor > _UNDER_LOAD)
        return f"{verb} {way}" if is_clear else "cannot be told from it in cost"
    if is_alike:
        return f"{verb} about as {'long' if verb == 'trains' else 'fast'}"
    return f"{verb} {roughly(factor)} times {way}"
