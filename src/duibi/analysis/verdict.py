"""The comparison in words. The first sentence is for someone who reads no further."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from duibi.analysis.comparison import (
    Cheapest,
    Comparison,
    Group,
    Pair,
    Size,
    Undecided,
    Version,
    pairs_of,
)
from duibi.analysis.cost import cost_in_words
from duibi.analysis.groups import bundled, contenders
from duibi.analysis.significance import LEVEL
from duibi.wording import counted, duration, listed, megabytes, roughly

_TITLES = {"tfidf_lr": "TF-IDF/LR", "lstm": "LSTM", "bert": "BERT", "bidaf": "BiDAF"}
_METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "weighted_f1": "weighted F1"}
_METRICS |= {"f1": "F1", "em": "exact match", "bleu": "BLEU", "mse": "MSE", "mae": "MAE"}
_METRICS |= {"pearson": "Pearson's r", "spearman": "Spearman's ρ"}
_METRICS |= {f"rouge_{kind}": f"ROUGE-{kind.upper()}" for kind in "12l"}
_MOST_PAIRS = 8
NEXT_STEPS = "To train the runs that would tell more:"


def title(name: str) -> str:
    """A model's name in a sentence. One of several words is quoted, or it would run on."""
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


def sentences(comparison: Comparison) -> list[str]:
    groups = {group.name: group for group in comparison.models}
    said = [_pair(pair, groups, comparison) for pair in main_pairs(comparison)]
    changes = list(_changes(comparison))
    said = [*said, *changes] if said else [*changes, _alone(comparison)]
    return [*_sizes(comparison.sizes), *said, *_choice(comparison, groups)]


def basis(comparison: Comparison) -> str:
    rows = f"{comparison.rows:,} {comparison.split.removesuffix('_unseen')} rows"
    if comparison.split == "test_unseen":
        rows += " that are new to the models"
    cuts = [f"{comparison.folds} folds"] if comparison.folds else []
    cuts += [f"{comparison.splits} splits"] if comparison.splits > 1 else []
    rows += f" in {' of '.join(cuts)}" if cuts else ""
    if comparison.version > 1:
        rows += f" of version {comparison.version} of the data"
    sizes = bundled(comparison.models, lambda group: group.train_rows)
    names = (listed(dict.fromkeys(title(group.model) for group in own)) for own in sizes)
    trained = [f"{own[0].train_rows:,} ({who})" for own, who in zip(sizes, names, strict=True)]
    after = " or ".join(trained) if len(sizes) > 1 else f"{sizes[0][0].train_rows:,}"
    is_error = comparison.models[0].scale.sign < 0
    unit, lower = ("Scores are", ", of which less is better") if is_error else ("Points are of", "")
    levels = {pair.level for pair in comparison.pairs}
    is_corrected = min(levels, default=1) < LEVEL
    wider = "; those of differences are widened for their number" if is_corrected else ""
    return (
        f"{unit} {metric_title(comparison.metric)}{lower}, on {rows}, after training on {after}. "
        f"Ranges are 95% intervals over {_chance(comparison)}{wider}."
    )


def advice(doubt: Pair | Undecided) -> str:
    """What would settle it, in a few words."""
    more = [f"{doubt.seeds_needed} seeds"] if doubt.seeds_needed else []
    more += [f"{doubt.splits_needed} splits"] if doubt.splits_needed else []
    more += [f"{roughly(doubt.rows_needed)} test rows"] if doubt.rows_needed else []
    return f"about {' and '.join(more)}" if more else ""


def _chance(comparison: Comparison) -> str:
    if comparison.repeat != "seed":
        return f"rows and {comparison.repeat}s"
    seeds = {len(group.seeds) for group in comparison.models if group.is_random}
    chance = "rows and seeds" if seeds - {1} else "rows"
    is_mixed = 1 in seeds and len(seeds) > 1
    return f"{chance}, or rows alone where there is one seed" if is_mixed else chance


def _alone(comparison: Comparison) -> str:
    group = next((g for g in comparison.models if not g.reason), comparison.models[0])
    mean, low, high = group.judged
    interval = f" ({group.scale.span(low, high)})" if low is not None else ""
    opening = f"{title(group.name)} scores {group.scale.show(mean)}{interval}"
    if any(each.reason for each in comparison.models):
        return f"{opening}. Nothing is tested, since saved predictions are missing."
    if comparison.earlier and len(comparison.models) == 1:
        return f"{opening} on all of its own test rows."
    return f"{opening}. Nothing is tested, since there is no other model on these rows."


def _gap(pair: Pair) -> str:
    """A gap in words: "2.0 points better than {} (0.5 to 3.5)". An untested one has no interval."""
    is_behind = pair.lead[0] < 0
    gap, low, high = (pair.reversed() if is_behind else pair).lead
    place = f"{pair.verdict} than"
    if pair.verdict == "cannot tell":
        place = "behind" if is_behind else "ahead of"
    is_level = not pair.scale.show(gap).strip("0.")
    place = "level with" if is_level else f"{pair.scale.amount(gap)} {place}"
    return f"{place} {{}}" + (f" ({pair.scale.span(low, high)})" if pair.p is not None else "")


def _pair(pair: Pair, groups: Mapping[str, Group], comparison: Comparison) -> str:
    a, b = groups[pair.a_name], groups[pair.b_name]
    first, second = title(a.name), title(b.name)
    terms = f"and {cost_in_words(a, b)}"
    if a.train_rows != b.train_rows:
        terms += f", with {a.train_rows:,} training rows against {b.train_rows:,}"
    if pair.rows < comparison.rows:
        terms += f", on the {counted(pair.rows, 'test row')} that both have"
    if pair.verdict != "cannot tell":
        return f"{first} is {_gap(pair).format(second)} {terms}."
    opening = f"We cannot tell {first} from {second}: {first} is {_gap(pair).format('it')} {terms}"
    if not comparison.is_fair:
        return f"{opening}, but on rows that are no fair test."
    if pair.p is None:
        lone = [title(g.name) for g in (a, b) if g.lacks_seeds]
        whose = f" of {' and of '.join(lone)}" if lone else ""
        return f"{opening}, but with one seed{whose} that may be luck."
    return f"{opening}. {_remedy(pair, comparison)}"


def _remedy(doubt: Pair | Undecided, comparison: Comparison) -> str:
    if not advice(doubt):
        return "No practical number of runs or test rows would settle so close a call."
    if doubt.rows_needed and comparison.folds:
        factor = doubt.rows_needed / (doubt.rows if isinstance(doubt, Pair) else comparison.rows)
        return (
            f"If the gap holds, about {roughly(max(factor, 1.1))} times as many labelled rows "
            "would settle it; more folds alone would not."
        )
    hint = "; data.folds tests on more" if comparison.splits > 1 else "; more seeds alone would not"
    hint = hint if doubt.rows_needed and not doubt.seeds_needed else ""
    return f"If the gap holds, {advice(doubt)} would settle it{hint}."


def _choice(comparison: Comparison, groups: Mapping[str, Group]) -> Iterator[str]:
    scale, by_size = comparison.models[0].scale, any(g.teacher for g in comparison.models)
    margin = scale.amount(comparison.margin)
    if scale.factor == 100 and round(100 * comparison.margin, 6) % 0.5:  # as it was given
        margin = f"{100 * comparison.margin:g} points"
    within = f"within {margin} of the best"

    def cost(choice: Cheapest) -> str:
        group = groups[choice.name]
        spent = megabytes(group.model_mb) if by_size else duration(group.train_seconds)
        return f"{title(choice.name)} ({spent}{'' if by_size else ' to train'})"

    def risk(choice: Cheapest) -> str:
        gap = choice.worse_by_up_to
        return f": it could be up to {scale.amount(gap)} behind {title(choice.than)}" if gap else ""

    if chosen := comparison.smallest if by_size else comparison.cheapest:
        kind = "smallest" if by_size else "cheapest"
        yield f"The {kind} model that is shown to be {within} is {cost(chosen)}{risk(chosen)}."
    if doubt := comparison.undecided:
        opening = f"It is open whether {cost(doubt)} is {within}{risk(doubt)}."
        yield f"{opening} {_remedy(doubt, comparison)}"


def _changes(comparison: Comparison) -> Iterator[str]:
    """Each model against its latest run on other data. Another split of the same is no news."""
    told = set[str]()
    for version in comparison.earlier:
        is_recut = version.number == comparison.version
        for pair in version.changes:
            if pair.b not in told and not (is_recut and pair.a == pair.b):
                told.add(pair.b)
                yield _change(pair, version, comparison.version)


def _change(pair: Pair, version: Version, newest: int) -> str:
    first, second = title(pair.a), title(pair.b)
    shared = f"on the {counted(pair.rows, 'test text')} that they share"
    doubt = ", which may be chance" if pair.verdict == "cannot tell" and pair.difference else ""
    if version.number == newest:
        opening = f"{second} was trained on another split of the rows"
        return f"{opening}: {shared}, {first} is {_gap(pair).format('it')}{doubt}."
    if version.relabelled:
        shared += ", by the newest labels"
    if pair.a == pair.b:
        gap = _gap(pair).format(f"itself on version {version.number}")
        return f"On version {newest} of the data {first} is {gap}, {shared}{doubt}."
    gap = _gap(replace(pair, verdict="cannot tell")).format("it")
    return (
        f"{second} was trained on version {version.number} of the data and {first} on version "
        f"{newest}, so a gap may be the data's doing and not the model's: {shared}, {first} is "
        f"{gap}. To compare the models, train both on version {newest}."
    )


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
        smallest = ", the fewest tried" if wins == counts else ""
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
