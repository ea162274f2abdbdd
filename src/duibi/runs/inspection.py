"""`duibi inspect`: the audit of the data, with no training and no store."""

import logging
from collections.abc import Sequence
from pathlib import Path

from duibi.analysis import Audit, audit_dataset
from duibi.analysis.audit import Lengths, Tokens
from duibi.data import Example, is_at_hand
from duibi.imports import importing
from duibi.runs.config.compose import Composer
from duibi.runs.config.overrides import quote_override
from duibi.runs.config.plan import Job, Planner
from duibi.runs.config.user_code import project_on_path

log = logging.getLogger(__name__)

_MOST_TOKENIZED = 50_000  # rows of a split


def inspect(overrides: Sequence[str], config_dir: Path | None = None, suspects: int = 0) -> Audit:
    composer, quoted = Composer(config_dir), [quote_override(each, False) for each in overrides]
    settings, planner = composer.settings(quoted), Planner()
    audit = audit_dataset(planner.dataset(settings.data))
    if suspects:
        with importing():
            from duibi.runs.suspects import find_suspects  # loads torch

        audit.suspects = find_suspects(settings, composer, planner, suspects)
    if "max_len" in settings.model.ignores:  # it has no tokens, so BERT's are of most interest
        is_asked_for = settings.model.pretrained is not None
        kept = [
            each
            for each in quoted
            if each.startswith(("model.pretrained=", "clean", "task", "data="))
        ]
        bert = composer.settings(["model=bert", *kept])
        settings = bert.model_copy(update={"data": settings.data})
        if not (is_asked_for or is_at_hand(str(settings.model.pretrained))):
            log.info("For BERT's token lengths and [UNK] rate add model=bert, which downloads it")
            return audit
    with project_on_path():
        tokens, max_len = _tokens(planner.plan(settings))
    return audit.model_copy(update={"tokens": tokens, "suggested_max_len": max_len})


def _tokens(job: Job) -> tuple[Tokens, int]:
    from duibi.runs.config import assemble  # loads torch

    pretrained, dataset = job.settings.model.pretrained, job.dataset
    blueprint = assemble.blueprint(job.settings, job.checkpoint, job.word_lists, dataset.documents)
    task = blueprint.task_for(featurizer := blueprint.featurizer())
    splits = dataset.sample().splits
    train, dev = (
        task.pieces(_spread(splits[s] or splits["dev"]), False).examples for s in ("train", "dev")
    )
    lengths = task.features(train, is_training=True).lengths
    tokens = Tokens(
        tokenizer=pretrained or job.settings.model.name,
        lengths=Lengths.of(lengths),
        unknown_share=task.features(dev, is_training=False).unknown_share,
    )
    return tokens, min(featurizer.covering(lengths), task.longest_auto)


def _spread(rows: Sequence[Example]) -> Sequence[Example]:
    return rows[:: -(-len(rows) // _MOST_TOKENIZED)]
