"""The comparison in words. The first sentence is for someone who reads no further."""

from collections.abc import Iterator, Mapping, Sequence

from duibi.analysis.comparison import Cheapest, Comparison, Group, Pair, Size
from duibi.analysis.groups import contenders
from duibi.wording import counted, duration, listed, megabytes, roughly

_TITLES = {"tfidf_lr": "TF-IDF/LR", "lstm": "LSTM", "bert": "BERT", "bidaf": "BiDAF"}
_METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "weighted_f1": "weighted F1"}
_METRICS |= {"f1": "F1", "em": "exact match", "bleu": "BLEU", "mse": "MSE", "mae": "MAE"}
_METRICS |= {"pearson": "Pearson's r", "spearman": "Spearman's ρ"}
_METRICS |= {f"rouge_{kind}": f"ROUGE-{kind.upper()}" for kind in "12l"}
_MOST_PAIRS = 8


def title(name: str) -> str:
    """A name of several words is quoted, or it would run into its sentence."""
    return _TITLES.get(name, f'"{name}"' if " " in name and "=" not in name else name)


def metric_title(metric: str) -> str:
    kind, _, label = metric.partition("/")
    return f"{kind.replace('f1', 'F1')} of {label}" if label else _METRICS.get(metric, metric)


def main_pairs(comparison: Comparison) -> list[Pair]:
    """Each variant against the reference; or the leader against the others, the nearest first."""
    if comparison.reference:
        pairs = [group.from_reference for group in comparison.models if group.from_reference]
        return sorted(pairs, key=lambda pair: -abs(pair.difference))[:_MOST_PAIRS]
    finalists = contenders(comparison.models)  # the best on dev first, which has met all the rest
    names = {group.name for group in finalists}
    pairs = [pair for pair in comparison.pairs if {pair.a_name, pair.b_name} <= names]
    if len(pairs) == len(names) * (len(names) - 1) / 2:
        finalists.sort(key=lambda group: -group.scale.sign * group.judged[0])
    own = pairs_of(finalists[0].name, pairs or comparison.pairs) if finalists else []
    return sorted(own, key=lambda pair: pair.lead[0])[:_MOST_PAIRS]


def pairs_of(name: str, pairs: Sequence[Pair]) -> list[Pair]:
    """Each with that model as `a`."""
    own = (pair for pair in pairs if name in (pair.a_name, pair.b_name))
    return [pair if pair.a_name == name else pair.reversed() for pair in own]


def sentences(comparison: Comparison) -> list[str]:
    groups = {group.name: group for group in comparison.models}
    said = [_pair(p, groups, comparison.is_fair) for p in main_pairs(comparison)]
    said = said or [_alone(comparison)]
    if any(group.teacher for group in comparison.models):
        if smallest := comparison.smallest:
            size = megabytes(groups[smallest.name].model_mb)
            said.append(_adequate("smallest", smallest, size, groups[smallest.name]))
    elif cheapest := comparison.cheapest:
        time = f"{duration(groups[cheapest.name].train_seconds)} to train"
        said.append(_adequate("cheapest", cheapest, time, groups[cheapest.name]))
    return [*_sizes(comparison.sizes), *said]


def _adequate(kind: str, choice: Cheapest, cost: str, group: Group) -> str:
    gap = choice.worse_by_up_to
    risk = f": it could be up to {group.scale.amount(gap)} behind {title(choice.than)}"
    return (
        f"The {kind} model that is not measurably worse is {title(choice.name)} "
        f"({cost}){risk * bool(gap)}."
    )


def basis(comparison: Comparison) -> str:
    seeds = {len(group.seeds) for group in comparison.models if None not in group.seeds}
    chance = "rows and seeds" if seeds - {1} else "rows"
    chance += ", or rows alone where there is one seed" * (1 in seeds and len(seeds) > 1)
    rows = f"{comparison.rows:,} {comparison.split.removesuffix('_unseen')} rows"
    rows += " whose text is not in train" * (comparison.split == "test_unseen")
    sizes = {group.train_rows for group in comparison.models}
    trained = f", after training on {'up to ' * (len(sizes) > 1)}{max(sizes):,}"
    is_error = comparison.models[0].scale.sign < 0
    unit, lower = ("Scores are", ", of which less is better") if is_error else ("Points are of", "")
    return (
        f"{unit} {metric_title(comparison.metric)}{lower}, on {rows}{trained}. "
        f"Ranges are 95% intervals over {chance}."
    )


def advice(pair: Pair) -> str:
    """What would turn "cannot tell" into a verdict, in a few words."""
    more = [f"{pair.seeds_needed} seeds"] if pair.seeds_needed else []
    more += [f"{roughly(pair.rows_needed)} test rows"] if pair.rows_needed else []
    return f"about {' and '.join(more)}" if more else ""


def _alone(comparison: Comparison) -> str:
    group = next((g for g in comparison.models if not g.reason), comparison.models[0])
    mean, low, high = group.judged
    interval = f" ({group.scale.span(low, high)})" if low is not None else ""
    is_lost = any(each.reason for each in comparison.models)
    lack = "saved predictions are missing" if is_lost else "there is no other model on these rows"
    score = group.scale.show(mean)
    return f"{title(group.name)} scores {score}{interval}. Nothing is tested, since {lack}."


def _pair(pair: Pair, groups: Mapping[str, Group], is_fair: bool) -> str:
    a, b = groups[pair.a_name], groups[pair.b_name]
    first, second, cost = title(a.name), title(b.name), _cost(a, b)
    is_behind = pair.lead[0] < 0
    gap, low, high = (pair.reversed() if is_behind else pair).lead
    points, interval = pair.scale.amount(gap), pair.scale.span(low, high)
    if pair.verdict != "cannot tell":
        return f"{first} is {points} {pair.verdict} than {second} ({interval}) and {cost}."
    if pair.low == pair.high == 0:
        return f"We cannot tell {first} from {second}: it scores the same on every row, and {cost}."
    is_level = not pair.scale.show(gap).strip("0.")
    place = "level with it" if is_level else f"{points} {'behind' if is_behind else 'ahead'}"
    opening = f"We cannot tell {first} from {second}: {first} is {place} ({interval}) and {cost}"
    if not is_fair:
        return f"{opening}, but on rows that are no fair test."
    if pair.p is None:
        lone = [title(g.name) for g in (a, b) if len(g.seeds) == 1 and None not in g.seeds]
        return f"{opening}, but with one seed of {' and of '.join(lone)} that may be luck."
    if pair.low > 0 or pair.high < 0:
        opening += ", which is within chance for so many comparisons or so few rows"
    if not advice(pair):
        return f"{opening}. No practical number of seeds or test rows would settle so small a gap."
    alone = "" if pair.seeds_needed else "; more seeds alone would not"
    return f"{opening}. If the gap holds, {advice(pair)} would settle it{alone}."


def cost_alike(a: Group, b: Group) -> bool:
    """Within what timing varies by."""
    quicker, slower = sorted([a.train_seconds, b.train_seconds])
    return slower < max(1.25 * quicker, quicker + 0.2)


def _cost(a: Group, b: Group) -> str:
    """A student is for what it costs to use, and any other model for what it costs to train."""
    verb, ratio = "trains", max(a.train_seconds, 0.001) / max(b.train_seconds, 0.001)
    is_alike = cost_alike(a, b)
    if (a.teacher or b.teacher) and a.rows_per_second and b.rows_per_second:
        verb, ratio = "predicts", b.rows_per_second / a.rows_per_second
        is_alike = 0.8 < ratio < 1.25
    if is_alike:
        return f"{verb} about as {'long' if verb == 'trains' else 'fast'}"
    slower = f"{roughly(ratio)} times {'longer' if verb == 'trains' else 'slower'}"
    return f"{verb} {slower if ratio > 1 else f'{roughly(1 / ratio)} times faster'}"


def _sizes(sizes: Sequence[Size]) -> Iterator[str]:
    pairs = {size.train_rows: size.pair for size in sizes if size.pair}
    if len(pairs) < 2:
        return
    model, counts = title(next(iter(pairs.values())).a), list(pairs)
    wins = [count for count, pair in pairs.items() if pair.verdict == "better"]
    if any(pair.p is None for pair in pairs.values()):
        return
    if all(pair.verdict == "worse" for pair in pairs.values()):
        yield f"{model} is worse than a cheaper model at every size, up to {counts[-1]:,} rows."
    elif not wins:
        yield (
            f"{model} is not measurably better than the best cheaper model at any size "
            f"from {counts[0]:,} to {counted(counts[-1], 'training row')}."
        )
    elif wins == counts[-len(wins) :]:
        pair = pairs[wins[0]]
        smallest = ", the fewest tried" * (wins == counts)
        yield (
            f"{model} pays from {counted(wins[0], 'training row')}{smallest}: there it is "
            f"{pair.scale.amount(pair.lead[0])} better than {title(pair.b)} "
            f"({pair.scale.span(*pair.lead[1:])})."
        )
    else:
        at, rest = ([f"{c:,}" for c in counts if (c in wins) == won] for won in (True, False))
        yield (
            f"{model} is better than the best cheaper model with {listed(at, 12)} training rows, "
            f"but not measurably with {listed(rest, 12)}."
        )
