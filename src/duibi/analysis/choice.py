"""The cheapest model whose worst case is within a margin of every other."""

import math
from collections.abc import Callable, Sequence

from duibi.analysis.bench import Bench
from duibi.analysis.comparison import Cheapest, Comparison, Group, Pair, Undecided, pairs_of
from duibi.analysis.cost import cost_alike
from duibi.analysis.groups import contenders
from duibi.errors import UserError

_MARGIN = 0.02  # of a fraction, 2 points; of an error, that share of the lowest


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise UserError(f"--margin {margin} is no margin. Give a number of points, such as 2.")


def choose(comparison: Comparison, bench: Bench, margin: float | None) -> None:
    """Fills in the choices. `margin` is in points, or for an error in the data's own units."""
    scale = comparison.models[0].scale
    lowest = min(group.judged[0] for group in comparison.models)
    default = _MARGIN * (lowest if scale.sign < 0 else 1)
    comparison.margin = default if margin is None else margin / scale.factor
    finalists = contenders(comparison.models) if comparison.is_fair else []
    # A student's time leaves out its teacher's.
    untaught = [group for group in finalists if not group.teacher]
    comparison.cheapest, cheaper = _choice(untaught, _quickest, comparison, bench)
    sized = [group for group in finalists if group.model_mb]
    comparison.smallest, smaller = _choice(sized, _smallest, comparison, bench)
    has_students = any(group.teacher for group in comparison.models)
    comparison.undecided = smaller if has_students else cheaper


def _quickest(groups: Sequence[Group]) -> Group:
    """The best on dev of the groups whose times cannot be told from the shortest."""
    quickest = min(groups, key=lambda group: group.train_seconds)
    alike = [group for group in groups if cost_alike(group, quickest)]
    return min(alike, key=lambda group: (-group.merit, group.name))


def _smallest(groups: Sequence[Group]) -> Group:
    return min(groups, key=lambda group: group.model_mb or 0)


def _choice(
    groups: Sequence[Group],
    pick: Callable[[Sequence[Group]], Group],
    comparison: Comparison,
    bench: Bench,
) -> tuple[Cheapest | None, Undecided | None]:
    """The pick of those that are shown to be good enough, and a cheaper one that may yet be."""
    named, margin = {group.name: group for group in groups}, comparison.margin
    worst: dict[str, Pair] = {}
    for group in (group for group in groups if not group.is_idle):
        own = [pair for pair in pairs_of(group.name, comparison.pairs) if pair.b_name in named]
        is_tested = all(pair.p is not None or named[pair.b_name].is_idle for pair in own)
        is_out = any(pair.verdict == "worse" and -pair.lead[0] > margin for pair in own)
        if own and is_tested and not is_out:
            worst[group.name] = min(own, key=lambda pair: pair.lead[1])
    if not (left := [named[name] for name in worst]):
        return None, None

    def at_worst(group: Group) -> tuple[str, str, float, str]:
        pair = worst[group.name]
        return group.model, group.name, max(-pair.lead[1], 0.0), pair.b_name

    within = [group for group in left if at_worst(group)[2] <= margin]
    chosen = Cheapest(*at_worst(pick(within))) if within else None
    if at_worst(hope := pick(left))[2] <= margin:
        return chosen, None
    pair = worst[hope.name]
    needs = bench.needs(hope, named[pair.b_name], pair.level, -hope.scale.sign * margin)
    return chosen, Undecided(*at_worst(hope), *needs)
